mod cache;
mod ftp;
mod http;
mod lab;
mod store;
