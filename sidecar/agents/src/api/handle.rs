//! The caller's end of a running agent.

use std::time::Duration;

use tokio::{sync::mpsc, task::JoinHandle};

use super::{Agent, Event, EventSender, Query, Reply, Request, Result, agent::run_event_loop};

/// A full queue stops the reading, which slows down an agent that floods.
const EVENT_QUEUE_CAPACITY: usize = 256;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it ends the agent and its processes.
pub struct AgentHandle {
    /// `None` once closing has begun.
    requests: Option<mpsc::UnboundedSender<Request>>,
    events: mpsc::Receiver<Event>,
    task: JoinHandle<()>,
}

impl AgentHandle {
    pub(crate) fn spawn_agent<A: Agent>(create_agent: impl FnOnce(EventSender) -> A) -> Self {
        Self::spawn_task(|requests, events| run_event_loop(create_agent(events.clone()), requests, events))
    }

    pub(crate) fn spawn_task<Task: Future<Output = ()> + Send + 'static>(
        create_task: impl FnOnce(mpsc::UnboundedReceiver<Request>, EventSender) -> Task,
    ) -> Self {
        let (request_sender, request_receiver) = mpsc::unbounded_channel();
        let (event_sender, event_receiver) = mpsc::channel(EVENT_QUEUE_CAPACITY);
        let task = tokio::spawn(create_task(request_receiver, EventSender::new(event_sender)));
        Self { requests: Some(request_sender), events: event_receiver, task }
    }

    pub fn send_request(&self, request: Request) {
        if let Some(requests) = &self.requests {
            // If the task has ended, `receive_event` reports that.
            requests.send(request).ok();
        }
    }

    /// Sends the query at once. The returned future does not borrow the handle.
    pub fn send_query<T, F>(&self, create_query: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(Reply<T>) -> Query,
    {
        let (reply, result) = Reply::create_channel();
        self.send_request(Request::Query(create_query(reply)));
        result
    }

    /// Like [`Self::send_query`], for a caller that reads no events. They are discarded, so the queue cannot fill up.
    pub async fn run_query<T>(&mut self, create_query: impl FnOnce(Reply<T>) -> Query) -> Result<T> {
        self.run_request(|reply| Request::Query(create_query(reply))).await
    }

    /// Like [`Self::run_query`], for any request that has a reply.
    pub async fn run_request<T>(&mut self, create_request: impl FnOnce(Reply<T>) -> Request) -> Result<T> {
        let (reply, result) = Reply::create_channel();
        self.send_request(create_request(reply));
        let mut result = std::pin::pin!(result);
        loop {
            tokio::select! {
                result = &mut result => return result,
                Some(_) = self.events.recv() => {}
            }
        }
    }

    /// Returns `None` once the agent has ended.
    pub async fn receive_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Stops any turn, and gives the agent `CLOSE_TIMEOUT` to save its state.
    pub async fn close_agent(mut self) {
        self.send_request(Request::Stop);
        self.requests = None;
        self.events.close();
        if tokio::time::timeout(CLOSE_TIMEOUT, &mut self.task).await.is_err() {
            self.task.abort();
            (&mut self.task).await.ok();
        }
    }
}

impl Drop for AgentHandle {
    fn drop(&mut self) {
        self.task.abort();
    }
}
