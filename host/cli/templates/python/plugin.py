"""Keeps a ConfigMap for each Greeting."""

from dataclasses import dataclass

from windlass import Context, Kind, Manifest, Object, Plugin, Use, decode, export

GREETINGS = Kind("example.com/v1", "Greeting", "greetings")
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")


@dataclass
class GreetingSpec:
    """A type needs only the fields that the plugin uses."""

    who: str


@export
@dataclass
class Greeter(Plugin):
    """Its fields are the `settings` in plugin.yaml."""

    salutation: str = "Hello"

    def manifest(self) -> Manifest:
        return Manifest(
            name="{{name}}",
            version="0.1.0",
            primary=Use(GREETINGS, "status"),
            uses=[Use(CONFIG_MAPS, "own")],
        )

    # Say what should exist. The host works out what to write, and retries what fails.
    def reconcile(self, cx: Context, greeting: Object) -> None:
        spec = decode(GreetingSpec, greeting["spec"], "spec")
        data = {"message": f"{self.salutation}, {spec.who}!"}
        cx.apply(cx.new(CONFIG_MAPS, greeting["metadata"]["name"], data=data))

        status = greeting.get("status", {})
        cx.set_condition(status, "Ready", True, "Greeted")
        cx.set_status(status)
