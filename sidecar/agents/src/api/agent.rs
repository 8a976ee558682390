//! The trait that each provider implements, and the event loop that drives it.

use tokio::sync::mpsc;

use super::{
    Answer, ConnectionState, Event, PendingRequest, Prompt, Query, Request, Result, ResumeState, TurnInput,
    TurnOptions, TurnOutcome,
};

/// One method runs at a time, so an implementation is sequential code. See [`Request`] for what each must do.
pub(crate) trait Agent: Send + 'static {
    type Input: Send;

    /// Waits until a message arrives or a timer is due. Must be safe to cancel.
    fn wait_for_input(&mut self) -> impl Future<Output = Self::Input> + Send;
    fn handle_input(&mut self, input: Self::Input) -> impl Future<Output = ()> + Send;

    fn connect_agent(&mut self, options: TurnOptions) -> impl Future<Output = Result<()>> + Send;
    /// An error means that no turn was started.
    fn start_turn(&mut self, input: TurnInput, options: TurnOptions) -> impl Future<Output = Result<()>> + Send;
    fn steer_turn(&mut self, prompt: Prompt) -> impl Future<Output = ()> + Send;
    fn stop_turn(&mut self) -> impl Future<Output = ()> + Send;
    fn send_answer(&mut self, request: PendingRequest, answer: Answer) -> impl Future<Output = ()> + Send;
    fn rewind_thread(&mut self, turn_id: String) -> impl Future<Output = Result<()>> + Send;
    fn fork_thread(&mut self) -> impl Future<Output = Result<Option<ResumeState>>> + Send;
    fn delete_thread(&mut self) -> impl Future<Output = Result<()>> + Send;
    /// A query that can be slow must run in its own task, so that it delays neither Stop nor streaming.
    fn start_query(&mut self, query: Query) -> impl Future<Output = ()> + Send;
    fn close_agent(self) -> impl Future<Output = ()> + Send;
}

#[derive(Clone)]
pub(crate) struct EventSender(mpsc::Sender<Event>);

impl EventSender {
    pub(super) fn new(sender: mpsc::Sender<Event>) -> Self {
        Self(sender)
    }

    pub(crate) async fn emit_event(&self, event: Event) {
        // This fails only if the chat has closed. That also closes the request queue, which ends the event loop.
        self.0.send(event).await.ok();
    }

    pub(crate) async fn emit_all(&self, events: Vec<Event>) {
        for event in events {
            self.emit_event(event).await;
        }
    }
}

/// Runs until `requests` is closed.
pub(super) async fn run_event_loop(
    mut agent: impl Agent,
    mut requests: mpsc::UnboundedReceiver<Request>,
    events: EventSender,
) {
    loop {
        tokio::select! {
            biased;
            request = requests.recv() => match request {
                Some(request) => handle_request(&mut agent, request, &events).await,
                None => return agent.close_agent().await,
            },
            input = agent.wait_for_input() => agent.handle_input(input).await,
        }
    }
}

async fn handle_request(agent: &mut impl Agent, request: Request, events: &EventSender) {
    match request {
        Request::Connect(options) => {
            // A slow start must not delay the closing of its chat.
            let result = tokio::select! {
                result = agent.connect_agent(options) => result,
                () = events.0.closed() => Ok(()),
            };
            if let Err(error) = result {
                events.emit_event(Event::Error(error)).await;
                events.emit_event(Event::Connection(ConnectionState::Offline)).await;
            }
        }
        Request::StartTurn(input, options) => {
            if let Err(error) = agent.start_turn(input, options).await {
                events.emit_event(Event::TurnEnded(TurnOutcome::Failed(error))).await;
            }
        }
        Request::Steer(prompt) => agent.steer_turn(prompt).await,
        Request::Stop => agent.stop_turn().await,
        Request::Answer(request, answer) => agent.send_answer(request, answer).await,
        Request::Rewind { turn_id, reply } => reply.send_result(agent.rewind_thread(turn_id).await),
        Request::Fork(reply) => reply.send_result(agent.fork_thread().await),
        Request::Delete(reply) => reply.send_result(agent.delete_thread().await),
        Request::Query(query) => agent.start_query(query).await,
    }
}
