import unittest

from windlass import (
    Context,
    Kind,
    Manifest,
    Object,
    PermanentError,
    Plugin,
    Use,
    export,
    reconciles,
)
from windlass.plugin import check_handlers
from windlass.routing import handler_name

PODS = Kind("v1", "Pod", "pods")
JOBS = Kind("batch/v1", "Job", "jobs")
POD, JOB = Use(PODS).json, Use(JOBS).json


class PodsOnly(Plugin):
    def manifest(self) -> Manifest:
        return Manifest(name="both", version="1", primaries=[Use(PODS), Use(JOBS)])

    @reconciles(PODS)
    def pod(self, cx: Context, pod: Object) -> None: ...


class Routing(unittest.TestCase):
    def test_a_kind_without_a_handler_goes_to_the_plain_method(self) -> None:
        self.assertEqual(handler_name(PodsOnly, "reconcile", POD), "pod")
        self.assertEqual(handler_name(PodsOnly, "reconcile", JOB), "reconcile")
        self.assertEqual(handler_name(PodsOnly, "report_failure", POD), "report_failure")

    def test_a_subclass_takes_a_kind_over(self) -> None:
        class Both(PodsOnly):
            @reconciles(PODS, JOBS)
            def either(self, cx: Context, primary: Object) -> None: ...

        self.assertEqual(handler_name(Both, "reconcile", POD), "either")
        self.assertEqual(handler_name(Both, "reconcile", JOB), "either")

    def test_a_primary_that_nothing_reconciles_is_named(self) -> None:
        with self.assertRaisesRegex(PermanentError, "no method reconciles batch/v1 Job"):
            check_handlers(PodsOnly, PodsOnly().manifest())

    def test_two_handlers_of_one_kind_fail_the_build(self) -> None:
        class Twice(PodsOnly):
            @reconciles(JOBS)
            def first(self, cx: Context, job: Object) -> None: ...

            @reconciles(JOBS)
            def second(self, cx: Context, job: Object) -> None: ...

        with self.assertRaisesRegex(TypeError, "first and second both handle Job"):
            export(Twice)

    def test_an_async_handler_fails_the_build(self) -> None:
        class Late(PodsOnly):
            @reconciles(JOBS)  # type: ignore[type-var]
            async def job(self, cx: Context, job: Object) -> None: ...

        with self.assertRaisesRegex(TypeError, "Late.job must be a plain def"):
            export(Late)
