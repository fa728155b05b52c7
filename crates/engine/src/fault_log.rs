//! Keeps a loop that retries for ever from filling the log with the same error.

use infill_wire::Result;

/// Logs a recurring fault once, and logs again when it changes or clears.
#[derive(Default)]
pub struct FaultLog {
    /// The message of the last error that was logged, until an attempt succeeds.
    current_fault: Option<String>,
}

impl FaultLog {
    /// Takes in the result of one attempt, and returns its value if it succeeded.
    pub fn record<T>(&mut self, result: Result<T>) -> Option<T> {
        match &result {
            Err(error) if self.current_fault.as_ref() != Some(&error.message) => {
                tracing::error!("{error}; nothing is lost, and work goes on when this clears");
                self.current_fault = Some(error.message.clone());
            }
            Ok(_) if self.current_fault.take().is_some() => tracing::info!("the fault has cleared"),
            _ => {}
        }
        result.ok()
    }
}
