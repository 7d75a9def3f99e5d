//! Changes by hand, lost records and calls that keep failing, through the `berth` binary.

mod drift;
mod loss;
mod retries;
