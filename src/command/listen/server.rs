//! The test over HTTP. The page learns only how many items a step has, never what they are.
//!
//! ```text
//! POST /listeners               begin, or go on under a known name; gives the state
//! GET  /listeners/ID            the state: who this is, and their next step
//! POST /listeners/ID            answer that step; gives the new state once the answer is on disk
//! GET  /listeners/ID/STEP/SLOT  a stimulus
//! ```

use std::{
    fs,
    io::Read,
    net::{SocketAddr, TcpListener},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use anyhow::{Result, anyhow};
use minijinja::context;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use tiny_http::{Header, Method, Request, Response};

use super::{
    export::export,
    guard,
    listener::{LONGEST_COMMENT, LONGEST_NAME, SHORTEST_PLAY, Submission},
    store::Store,
};
use crate::command::present;

/// In bytes: room for the longest comment with every character escaped.
const LARGEST_BODY: u64 = 32 * 1024;
const MOST_LISTENERS: usize = 10_000;
const SCRIPTS: [(&str, &str); 5] = [
    ("dom.js", present::DOM),
    ("main.js", include_str!("assets/main.js")),
    ("player.js", include_str!("assets/player.js")),
    ("transport.js", include_str!("assets/transport.js")),
    ("trial.js", include_str!("assets/trial.js")),
];

pub struct Server {
    http: tiny_http::Server,
    address: SocketAddr,
    own_name: String,
    page: String,
    store: Mutex<Store>,
}

/// A response's type and body.
type Reply = (&'static str, Vec<u8>);

enum Refusal {
    /// A status, and a sentence for the listener.
    Because(u16, &'static str),
    /// The server's own fault, which only its terminal is told.
    Failed(anyhow::Error),
}

const NOT_FOUND: Refusal = Refusal::Because(404, "This test has no such page.");

#[derive(Deserialize)]
struct Enrolment {
    name: String,
    /// Whether the listener has confirmed that they began earlier under this name.
    #[serde(default)]
    resume: bool,
}

impl Server {
    pub fn new(socket: TcpListener, own_name: &str, store: Store) -> Result<Self> {
        let values = context! {
            trials => store.plan.trials.len(),
            longest_name => LONGEST_NAME,
            longest_comment => LONGEST_COMMENT,
            shortest_play => SHORTEST_PLAY,
        };
        Ok(Self {
            page: present::page(include_str!("assets/test.html"), include_str!("assets/test.css"), values)?,
            address: socket.local_addr()?,
            http: tiny_http::Server::from_listener(socket, None).map_err(|error| anyhow!(error))?,
            own_name: own_name.to_owned(),
            store: Mutex::new(store),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests, each on its own thread so that a slow listener holds up no other.
    /// `say` hears who begins and finishes, and what goes wrong.
    pub fn run(&self, say: &(dyn Fn(String) + Sync)) {
        thread::scope(|scope| {
            for request in self.http.incoming_requests() {
                // If no thread is to be had, dropping the request answers it with an error.
                let _ = thread::Builder::new().spawn_scoped(scope, || self.respond(request, say));
            }
        });
    }

    /// The test, once no answer is being written.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn respond(&self, mut request: Request, say: &dyn Fn(String)) {
        let text = |sentence: &str| ("text/plain; charset=utf-8", sentence.into());
        let (status, (content_type, body)) = match self.route(&mut request, say) {
            Ok(reply) => (200, reply),
            Err(Refusal::Because(status, sentence)) => (status, text(sentence)),
            Err(Refusal::Failed(error)) => {
                say(format!("error: {error:#}"));
                (500, text("The server could not do this. Its terminal says why."))
            }
        };
        let mut response = Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
        for (name, value) in guard::HEADERS.into_iter().chain([("Content-Type", content_type)]) {
            response.add_header(Header::from_bytes(name, value).expect("the headers are ASCII"));
        }
        // A listener who has closed the tab needs no response.
        let _ = request.respond(response);
    }

    fn route(&self, request: &mut Request, say: &dyn Fn(String)) -> Result<Reply, Refusal> {
        if !guard::is_own(request, &self.own_name) {
            return Err(Refusal::Because(403, "Type the address that unmix printed into the browser's address bar."));
        }
        let url = request.url().split('?').next().unwrap_or_default().to_owned();
        match (request.method(), &url.split('/').skip(1).collect::<Vec<_>>()[..]) {
            (Method::Get, [""]) => Ok(("text/html; charset=utf-8", self.page.clone().into())),
            (Method::Get, [name]) => {
                let (_, script) = SCRIPTS.iter().find(|(known, _)| known == name).ok_or(NOT_FOUND)?;
                Ok(("text/javascript; charset=utf-8", (*script).into()))
            }
            (Method::Post, ["listeners"]) => self.enrol(&body(request)?, say),
            (Method::Get, ["listeners", id]) => state(&self.store(), id),
            (Method::Post, ["listeners", id]) => self.answer(id, body(request)?, say),
            (Method::Get, ["listeners", id, step, slot]) => {
                let (Ok(step), Ok(slot)) = (step.parse(), slot.parse()) else { return Err(NOT_FOUND) };
                let path = self.store().stimulus(id, step, slot).ok_or(NOT_FOUND)?;
                let audio = fs::read(&path).map_err(|error| Refusal::Failed(anyhow!("{}: {error}", path.display())))?;
                Ok(("audio/wav", audio))
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn enrol(&self, enrolment: &Enrolment, say: &dyn Fn(String)) -> Result<Reply, Refusal> {
        let name = enrolment.name.trim();
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(Refusal::Because(400, "Please give a name or a code."));
        }
        let mut store = self.store();
        let id = match store.find(name) {
            Some(id) if enrolment.resume => id,
            Some(_) => return Err(Refusal::Because(409, "Someone has begun under this name.")),
            None if store.listeners.len() >= MOST_LISTENERS => return Err(Refusal::Because(503, "This test is full.")),
            None => {
                let id = store.enrol(name).map_err(Refusal::Failed)?;
                say(format!("{name} has begun"));
                id
            }
        };
        state(&store, &id)
    }

    fn answer(&self, id: &str, submission: Submission, say: &dyn Fn(String)) -> Result<Reply, Refusal> {
        let mut store = self.store();
        let listener = store.listeners.get(id).ok_or(NOT_FOUND)?;
        // A second tab, or a retry after a lost response, repeats a step: the first answer stands.
        if submission.step < listener.answers.len() {
            return state(&store, id);
        }
        let step = listener.next_step().filter(|_| submission.step == listener.answers.len());
        let step = step.ok_or(Refusal::Because(409, "This is not the next trial. Please reload the page."))?;
        let answer =
            submission.answer(step, &store.plan.trials[step.trial]).map_err(|why| Refusal::Because(400, why))?;
        store.record(id, answer).map_err(Refusal::Failed)?;

        if store.listeners[id].next_step().is_none() {
            say(format!("{} has finished", store.listeners[id].name));
            if let Err(error) = export(store.folder(), &store.listeners) {
                say(format!("error: {error:#}"));
            }
        }
        state(&store, id)
    }
}

fn state(store: &Store, id: &str) -> Result<Reply, Refusal> {
    let listener = store.listeners.get(id).ok_or(NOT_FOUND)?;
    let step = listener.next_step().map(|step| {
        json!({
            "index": listener.answers.len(),
            "kind": store.plan.trials[step.trial].kind,
            "training": step.training,
            "items": step.order.len(),
        })
    });
    let done = listener.counted_answers().count();
    let trials = store.plan.trials.len();
    let state = json!({ "id": id, "name": listener.name, "done": done, "trials": trials, "step": step });
    Ok(("application/json", state.to_string().into()))
}

/// Another site's form cannot send this type, and its scripts would have to ask first.
fn body<T: DeserializeOwned>(request: &mut Request) -> Result<T, Refusal> {
    if !guard::header(request, "Content-Type").is_some_and(|kind| kind.starts_with("application/json")) {
        return Err(Refusal::Because(415, "The request must be JSON."));
    }
    serde_json::from_reader(request.as_reader().take(LARGEST_BODY))
        .map_err(|_| Refusal::Because(400, "The request is incomplete or too long."))
}
