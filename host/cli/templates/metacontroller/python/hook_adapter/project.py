"""What controller.json says: the manifest, and the controllers as Metacontroller had them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from windlass import Kind, Object, PermanentError, RetryError

from .matching import matches

# Posts a body to a path of the hook's server, and gives the status and the body of the reply.
Post = Callable[[str, bytes], tuple[int, bytes]]

_MAX_QUOTED = 1000


class Project:
    def __init__(self, description: Object, schemas: Object, post: Post) -> None:
        self.manifest: Object = description["manifest"]
        self.post = post
        self._description = description
        self._schemas = schemas

    def use_of(self, rule: Object) -> Object:
        """The manifest's entry for the `apiVersion` and `resource` of a rule."""
        api_version, plural = rule.get("apiVersion"), rule.get("resource")
        for use in [*self.manifest["primaries"], *self.manifest["uses"]]:
            if (use["apiVersion"], use["plural"]) == (api_version, plural):
                return dict(use)
        raise PermanentError(
            f"the plugin may not see {plural} of {api_version}; add that kind to manifest.uses in "
            "controller.json, and build again"
        )

    def kind_of(self, rule: Object) -> Kind:
        use = self.use_of(rule)
        return Kind(use["apiVersion"], use["kind"], use["plural"], use.get("clusterScoped", False))

    def schema_of(self, it: Object) -> Object:
        return dict(self._schemas.get(f"{it['kind']}.{it['apiVersion']}", {}))

    def controller_of(self, parent: Object) -> "Controller":
        for controller in self._description["controllers"]:
            spec = controller["spec"]
            for rule in spec.get("resources") or [spec["parentResource"]]:
                use = self.use_of(rule)
                if (use["apiVersion"], use["kind"]) == (parent["apiVersion"], parent["kind"]):
                    omitted = self._description["omitFromStatus"].get(use["kind"], [])
                    return Controller(self, controller, rule, omitted)
        raise PermanentError(f"no controller in controller.json has {parent['kind']} as a parent")


@dataclass
class Controller:
    """A CompositeController or a DecoratorController, for one kind of parent."""

    project: Project
    object: Object
    parent_rule: Object
    # What Metacontroller adds to a status, and the parent's schema has no room for.
    omitted_from_status: list[str]

    @property
    def name(self) -> str:
        return str(self.object["metadata"]["name"])

    @property
    def spec(self) -> Object:
        return dict(self.object["spec"])

    @property
    def is_decorator(self) -> bool:
        return bool(self.object["kind"] == "DecoratorController")

    @property
    def child_rules(self) -> list[Object]:
        return self.spec.get("attachments" if self.is_decorator else "childResources") or []

    @property
    def writes_status(self) -> bool:
        return "status" in self.project.use_of(self.parent_rule)["access"]

    def selects(self, parent: Object) -> bool:
        metadata, rule = parent["metadata"], self.parent_rule
        return matches(rule.get("labelSelector"), metadata.get("labels")) and matches(
            rule.get("annotationSelector"), metadata.get("annotations")
        )

    def holds(self, parent: Object) -> bool:
        """Whether the parent has the plugin's finalizer, or still Metacontroller's."""
        manifest = self.project.manifest
        names = [manifest["finalizer"], *manifest["inheritsFinalizers"]]
        return any(name in names for name in parent["metadata"].get("finalizers") or [])

    def has_hook(self, hook: str) -> bool:
        return bool(self.spec["hooks"].get(hook))

    def is_v2(self, hook: str) -> bool:
        return bool(self.spec["hooks"][hook].get("version") == "v2")

    def call(self, hook: str, request: Object) -> Object:
        webhook = self.spec["hooks"][hook]["webhook"]
        url = urlsplit(webhook.get("url") or webhook["path"])
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        # Sorted as Metacontroller sends it, so that a hook's hash of some part stays the same.
        sent = json.dumps({"controller": self.object, **request}, sort_keys=True)
        status, body = self.project.post(path, sent.encode())
        text = body.decode(errors="replace")
        if status != 200:
            raise RetryError(f"the {hook} hook answered {status} at {path}: {text[:_MAX_QUOTED]}")
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise RetryError(f"the {hook} hook's answer is not a JSON object")
        return answer
