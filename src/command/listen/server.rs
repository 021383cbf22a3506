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
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, anyhow};
use hyper::Method;
use minijinja::context;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    export::export,
    guard,
    http::{self, Request, Response},
    listener::{LONGEST_COMMENT, LONGEST_NAME, SHORTEST_PLAY, Submission},
    store::Store,
};
use crate::command::present;

const MAX_LISTENERS: usize = 10_000;
const SCRIPTS: [(&str, &str); 9] = [
    ("dom.js", present::DOM),
    ("main.js", include_str!("assets/main.js")),
    ("player.js", include_str!("assets/player.js")),
    ("slider.js", include_str!("assets/slider.js")),
    ("sounding.js", include_str!("assets/sounding.js")),
    ("storage.js", include_str!("assets/storage.js")),
    ("taps.js", include_str!("assets/taps.js")),
    ("transport.js", include_str!("assets/transport.js")),
    ("trial.js", include_str!("assets/trial.js")),
];

pub struct Server {
    own_name: String,
    page: String,
    store: Mutex<Store>,
    /// Hears who begins and finishes, and what goes wrong.
    say: fn(String),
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
const ANSWERED: Refusal = Refusal::Because(
    409,
    "This trial has another answer already, from another tab or an earlier try. That one stands, and this one is not saved.",
);

#[derive(Deserialize)]
struct Enrolment {
    name: String,
    /// Whether the listener has confirmed that they began earlier under this name.
    #[serde(default)]
    resume: bool,
}

impl Server {
    pub fn new(own_name: &str, store: Store, say: fn(String)) -> Result<Self> {
        let values = context! {
            trials => store.plan.trials.len(),
            longest_name => LONGEST_NAME,
            longest_comment => LONGEST_COMMENT,
            shortest_play => SHORTEST_PLAY,
        };
        Ok(Self {
            page: present::page(include_str!("assets/test.html"), include_str!("assets/test.css"), values)?,
            own_name: own_name.to_owned(),
            store: Mutex::new(store),
            say,
        })
    }

    /// Answers requests until the process ends.
    pub fn run(self: Arc<Self>, socket: TcpListener) -> Result<()> {
        http::serve(socket, Arc::new(move |request| self.respond(request))).context("the server cannot start")
    }

    /// Locks the test, which waits for an answer that is being written.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn respond(&self, request: &Request) -> Response {
        let text = |sentence: &str| ("text/plain; charset=utf-8", sentence.into());
        let (status, (content_type, body)) = match self.route(request) {
            Ok(reply) => (200, reply),
            Err(Refusal::Because(status, sentence)) => (status, text(sentence)),
            Err(Refusal::Failed(error)) => {
                (self.say)(format!("error: {error:#}"));
                (500, text("The server could not do this. Its terminal says why."))
            }
        };
        let headers = guard::HEADERS.into_iter().chain([("Content-Type", content_type)]);
        let head = headers.fold(hyper::Response::builder(), |head, (name, value)| head.header(name, value));
        head.status(status).body(body.into()).expect("the status and the headers are constants")
    }

    fn route(&self, request: &Request) -> Result<Reply, Refusal> {
        if !guard::is_addressed_here(request, &self.own_name) {
            return Err(Refusal::Because(
                403,
                "The test is not served under this name. Ask for the address that unmix printed.",
            ));
        }
        match (request.method(), &request.uri().path().split('/').skip(1).collect::<Vec<_>>()[..]) {
            // A link from anywhere may lead to the page itself, which is the same for all and changes nothing.
            (&Method::GET, [""]) => Ok(("text/html; charset=utf-8", self.page.clone().into())),
            _ if !guard::is_from_own_page(request) => {
                Err(Refusal::Because(403, "Only the test's own page may ask for this."))
            }
            (&Method::GET, [name]) => {
                let (_, script) = SCRIPTS.iter().find(|(known, _)| known == name).ok_or(NOT_FOUND)?;
                Ok(("text/javascript; charset=utf-8", (*script).into()))
            }
            (&Method::POST, ["listeners"]) => self.enrol(&body(request)?),
            (&Method::GET, ["listeners", id]) => state(&self.store(), id),
            (&Method::POST, ["listeners", id]) => self.answer(id, body(request)?),
            (&Method::GET, ["listeners", id, step, slot]) => {
                let (Ok(step), Ok(slot)) = (step.parse(), slot.parse()) else { return Err(NOT_FOUND) };
                let path = self.store().stimulus(id, step, slot).ok_or(NOT_FOUND)?;
                let audio = fs::read(&path).map_err(|error| Refusal::Failed(anyhow!("{}: {error}", path.display())))?;
                Ok(("audio/wav", audio))
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn enrol(&self, enrolment: &Enrolment) -> Result<Reply, Refusal> {
        let name = enrolment.name.trim();
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(Refusal::Because(400, "Please give a name or a code."));
        }
        let mut store = self.store();
        let id = match store.find(name) {
            Some(id) if enrolment.resume => id,
            Some(_) => return Err(Refusal::Because(409, "Someone has begun under this name.")),
            None if store.listeners.len() >= MAX_LISTENERS => return Err(Refusal::Because(503, "This test is full.")),
            None => {
                let id = store.enrol(name).map_err(Refusal::Failed)?;
                (self.say)(format!("{name} has begun"));
                id
            }
        };
        state(&store, &id)
    }

    fn answer(&self, id: &str, submission: Submission) -> Result<Reply, Refusal> {
        let mut store = self.store();
        let listener = store.listeners.get(id).ok_or(NOT_FOUND)?;
        let step = listener.steps.get(submission.step).filter(|_| submission.step <= listener.answers.len());
        let step = step.ok_or(Refusal::Because(400, "This is not the next trial. Please reload the page."))?;
        let earlier = listener.answers.get(submission.step);
        let answer =
            submission.answer(step, &store.plan.trials[step.trial]).map_err(|why| Refusal::Because(400, why))?;
        match earlier {
            // A retry after a lost response.
            Some(earlier) if *earlier == answer => return state(&store, id),
            Some(_) => return Err(ANSWERED),
            None => {}
        }
        store.record(id, answer).map_err(Refusal::Failed)?;

        if store.listeners[id].next_step().is_none() {
            (self.say)(format!("{} has finished", store.listeners[id].name));
            if let Err(error) = export(store.folder(), &store.plan, &store.listeners) {
                (self.say)(format!("error: {error:#}"));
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

/// Against CSRF: a form cannot send this content type, and a script needs a CORS preflight for it.
fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Refusal> {
    if !guard::header(request, "Content-Type").is_some_and(|kind| kind.starts_with("application/json")) {
        return Err(Refusal::Because(415, "The request must be JSON."));
    }
    serde_json::from_slice(request.body()).map_err(|_| Refusal::Because(400, "The request is incomplete or too long."))
}
