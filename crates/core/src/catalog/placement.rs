//! Where a run's work goes on, which decides what becomes of it when its worker dies.

/// Work on another system outlives the worker that started it, so another worker adopts it.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// On the worker's own machine or connection, where it ends with the worker.
    Local,
    /// Behind a web API, such as Airflow's.
    Web,
    /// In a Kubernetes Job. Without a namespace, it is in the worker's own.
    Kubernetes { namespace: Option<String> },
}

impl Placement {
    pub fn outlives_its_worker(&self) -> bool {
        *self != Self::Local
    }
}
