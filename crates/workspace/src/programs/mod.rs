//! Finds and starts the programs that cofferdam runs on the host. None comes from the project, and
//! none is told to look there for programs or libraries of its own.

mod boundary;
mod host_programs;
mod installation;
mod search_path;
mod secret_output;

pub use self::{
    boundary::avoid_programs_in,
    host_programs::HostPrograms,
    installation::installation,
    secret_output::{secret_output, secret_reply},
};
