//! YARN and HDFS. A cluster takes long to start, so each of the two goes through many steps.

mod faults;
pub mod lab;
mod offline;
mod secure;
mod simple;
