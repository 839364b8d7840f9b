mod checks;
mod claims;
mod fixtures;
mod properties;
mod transitions;
