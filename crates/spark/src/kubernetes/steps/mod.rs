//! One concern each. A step's module names the class of stock's that it mirrors.

pub mod basic;
pub mod command;
pub mod conf;
pub mod credentials;
pub mod executor_template;
pub mod hadoop;
pub mod kerberos;
pub mod local_dirs;
pub mod network_policy;
pub mod secrets;
pub mod service;
pub mod volumes;
