//! Caches, queues, reconciles and swaps plugins.
