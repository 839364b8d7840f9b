mod checks;
mod claims;
mod fixtures;
mod properties;
mod sampling;
mod stages;
mod transitions;
