//! Objects, manifests, plans and their checks, free of I/O.
