/** A failure that time alone may cure. Nothing is written, and the host retries with backoff. */
export class RetryError extends Error {
  override name = "RetryError";
}

/** A failure that lasts until the primary, or something that the call read, changes. */
export class PermanentError extends Error {
  override name = "PermanentError";
}
