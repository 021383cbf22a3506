//! A running `unmix listen`, and requests to it.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

use super::Shell;

pub const TWO_TOOLS: &str = "takes --no-methods -c good -c poor";

/// Dropping it kills the server, with no chance to clean up.
pub struct Test<'a> {
    shell: &'a Shell,
    server: Child,
    pub address: String,
    /// What it printed before it began to serve.
    pub messages: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl<'a> Test<'a> {
    pub fn start(shell: &'a Shell, arguments: &str) -> Self {
        Self::start_by(shell, &mut shell.command(&format!("listen --port 0 {arguments}")))
    }

    pub fn start_by(shell: &'a Shell, command: &mut Command) -> Self {
        let server = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut test = Self { shell, server, address: String::new(), messages: String::new() };
        for line in BufReader::new(test.server.stderr.take().unwrap()).lines() {
            let line = line.unwrap();
            if let Some(url) = line.strip_prefix("Open http://") {
                test.address = url.split('/').next().unwrap().to_owned();
                return test;
            }
            test.messages += &(line + "\n");
        }
        panic!("the server did not start: {}", test.messages);
    }

    /// Sends `request`, such as "GET /", with exactly these headers.
    pub fn send(&self, request: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = body.len();
        let text =
            format!("{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
        stream.write_all(text.as_bytes()).unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Response { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &format!("Host: {}", self.address), "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Response {
        let headers = format!("Host: {0}\r\nOrigin: http://{0}\r\nContent-Type: application/json", self.address);
        self.send(&format!("POST {path}"), &headers, &body.to_string())
    }

    /// Enrols a listener, and returns their path.
    pub fn enrol(&self, name: &str) -> String {
        format!("/listeners/{}", self.post("/listeners", &json!({ "name": name })).json()["id"].as_str().unwrap())
    }

    pub fn stored(&self, name: &str) -> Value {
        serde_json::from_str(&self.shell.text(&format!("listening/{}.json", name.trim_start_matches('/')))).unwrap()
    }

    /// The conditions of a listener's step from left to right, told by comparing what is served with the files.
    pub fn conditions(&self, listener: &str, step: usize) -> Vec<String> {
        let trial = self.stored(listener)["steps"][step]["trial"].as_u64().unwrap() as usize;
        let items = self.stored("test")["trials"][trial]["items"].as_array().unwrap().clone();
        let audio = |item: &Value| {
            fs::read(self.shell.path("listening/audio").join(item["stimulus"].as_str().unwrap())).unwrap()
        };
        let condition = |slot: usize| {
            let served = self.get(&format!("{listener}/{step}/{slot}")).body;
            items.iter().find(|item| audio(item) == served).unwrap()["condition"].as_str().unwrap().to_owned()
        };
        (1..=items.len()).map(condition).collect()
    }

    /// Answers up to `steps` steps, with the rating that `rate` gives to a step and a condition.
    pub fn answer(&self, listener: &str, steps: usize, comment: &str, rate: impl Fn(usize, &str) -> u8) {
        for _ in 0..steps {
            let Some(step) = self.get(listener).json()["step"]["index"].as_u64() else { return };
            let ratings: Vec<_> =
                self.conditions(listener, step as usize).iter().map(|name| rate(step as usize, name)).collect();
            let answer = json!({ "step": step, "seconds_played": vec![1; ratings.len()], "ratings": ratings, "comment": comment });
            assert_eq!(self.post(listener, &answer).status, 200);
        }
    }
}

impl Drop for Test<'_> {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}
