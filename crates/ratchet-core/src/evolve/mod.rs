//! The evolve loop: runtime failures in, small proven fixes out.
