import unittest
from dataclasses import dataclass, field
from typing import Literal

from windlass import PermanentError, decode


@dataclass
class Port:
    target_port: int | str
    protocol: Literal["TCP", "UDP"] = "TCP"


@dataclass
class Spec:
    note: str | None
    ports: list[Port] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)


class Decoding(unittest.TestCase):
    def test_reads_nested_camel_case_and_takes_null_as_absent(self):
        value = {"ports": [{"targetPort": "http", "protocol": None}], "weights": {"a": 1}, "x": 1}
        self.assertEqual(decode(Spec, value, "spec"), Spec(None, [Port("http")], {"a": 1}))

    def test_an_error_names_the_field_and_not_its_value(self):
        for value, message in [
            ([], "spec: expected a map, found a list"),
            ({"ports": [{}]}, "spec.ports[0].targetPort: missing field"),
            ({"ports": [{"targetPort": True}]}, "targetPort: expected an integer, found true or"),
            ({"ports": [{"targetPort": 1, "protocol": "secret"}]}, "one of 'TCP', 'UDP'"),
            ({"weights": {"a": "secret"}}, "spec.weights.a: expected a number, found a string"),
            ({"port": 1}, "spec.port: unknown field; expected note, ports, weights"),
        ]:
            with self.subTest(value), self.assertRaises(PermanentError) as raised:
                decode(Spec, value, "spec", strict=True)
            self.assertIn(message, str(raised.exception))
            self.assertNotIn("secret", str(raised.exception))
