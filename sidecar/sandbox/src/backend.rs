//! What differs between the systems.

use std::io::{self, PipeWriter};

use echo_process::{Invocation, RunningCommand};

use crate::policy::SandboxPolicy;

pub(crate) trait Backend: Send {
    fn spawn_process(
        &mut self,
        invocation: Invocation,
        policy: &SandboxPolicy,
        output: PipeWriter,
    ) -> io::Result<Box<dyn RunningCommand>>;
}
