//! Whether objects are healthy, and children that wait for each other.

use serde::Serialize;

use crate::host::Step;
use crate::json::encode_object;
use crate::{Context, ObjectRef, Resource};

/// Anything that [`Context::apply`] takes. It lets one list hold children of several kinds.
pub trait Child {
    #[doc(hidden)]
    fn child_reference(&self) -> ObjectRef;
    #[doc(hidden)]
    fn child_json(&self) -> String;
}

impl<T: Resource + Serialize> Child for T {
    fn child_reference(&self) -> ObjectRef {
        self.reference()
    }

    fn child_json(&self) -> String {
        encode_object(self)
    }
}

impl Context<'_> {
    /// Why the object with this name in the primary's namespace is not healthy by the kstatus
    /// rules, such as `Deployment shop/db: readyReplicas is 0 of 1`. One that is absent is not.
    pub fn why_unhealthy<T: Resource>(&self, name: &str) -> Option<String> {
        self.why_unhealthy_in::<T>(self.namespace(), name)
    }

    /// Like [`why_unhealthy`](Self::why_unhealthy), in any namespace.
    pub fn why_unhealthy_in<T: Resource>(&self, namespace: &str, name: &str) -> Option<String> {
        self.aimed().extended().why_unhealthy(&ObjectRef::new(T::KIND, namespace, name))
    }

    /// Whether the object with this name in the primary's namespace exists and is healthy.
    pub fn is_healthy<T: Resource>(&self, name: &str) -> bool {
        self.why_unhealthy::<T>(name).is_none()
    }

    /// Why the child is not yet both as [`apply`](Self::apply) would make it and healthy. It
    /// records no step.
    pub fn why_pending<T: Resource + Serialize>(&self, child: &T) -> Option<String> {
        self.aimed().extended().why_pending(&encode_object(child))
    }

    /// Applies the children up to and including the first that is pending, and returns why it is.
    /// The later ones are kept as they are, so [`prune`](Self::prune) spares them.
    pub fn apply_in_order(&self, children: &[&dyn Child]) -> Option<String> {
        let mut pending = None;
        let host = self.aimed();
        for child in children {
            host.record(if pending.is_some() {
                Step::Keep(child.child_reference())
            } else {
                let json = child.child_json();
                pending = host.extended().why_pending(&json);
                Step::Apply(json)
            });
        }
        pending
    }
}
