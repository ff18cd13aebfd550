//! Stands between Riffle and the embedded servers, records the writes, and misbehaves on request.
//!
//! It also records executions of a state machine and published events, and serves version `v` of an object from `<key>.v`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{HeaderMap, Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use super::TABLE;

pub type Body = UnsyncBoxBody<Bytes, &'static str>;

pub struct Call {
    /// DynamoDB's name for it, or S3's method and path.
    pub operation: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The items of a batch, or the item or key of a single write, in DynamoDB JSON.
    pub items: Vec<Value>,
}

pub enum Fault {
    None,
    /// A status and a code, which a colon and a message may follow.
    Error(u16, &'static str),
    /// The same, with a header.
    ErrorWith(u16, &'static str, (&'static str, &'static str)),
    /// Succeeds with this body, and does nothing.
    Answer(&'static str),
    /// Writes only the items that are `true`, and returns the others as unprocessed.
    Accept(Vec<bool>),
    /// Does what was asked, and closes the connection.
    LoseAnswer,
    /// Closes the connection, and does what was asked after this long.
    Late(Duration),
    /// Closes the connection, and does nothing.
    Reset,
    /// Never answers, and does nothing.
    Hang,
    /// Breaks the answer's body off after this many bytes.
    Cut(usize),
    /// Gives the whole object.
    IgnoreRange,
    /// Changes the JSON of the answer.
    Edit(fn(&mut Value)),
    /// Sets a header of the answer.
    Header(&'static str, &'static str),
    /// Changes the JSON of the request.
    EditRequest(fn(&mut Value)),
    /// Passes the call on after this has run.
    After(futures::future::BoxFuture<'static, ()>),
}

pub fn throttled() -> Fault {
    Fault::Error(400, "ThrottlingException")
}

pub fn denied() -> Fault {
    Fault::Error(403, "AccessDenied")
}

type Hook = Box<dyn FnMut(&Call) -> Fault + Send>;

struct State {
    upstream: String,
    hook: Mutex<Hook>,
    batches: Mutex<Vec<Vec<Value>>>,
    landed: AtomicUsize,
    late_calls: TaskTracker,
    executions: Mutex<BTreeMap<String, Value>>,
    published: Mutex<Vec<Value>>,
}

pub struct Proxy {
    pub endpoint: String,
    state: Arc<State>,
}

impl Proxy {
    pub async fn start(upstream: String) -> Self {
        let state = Arc::new(State {
            upstream,
            hook: Mutex::new(Box::new(|_| Fault::None)),
            batches: Mutex::default(),
            landed: AtomicUsize::new(0),
            late_calls: TaskTracker::new(),
            executions: Mutex::default(),
            published: Mutex::default(),
        });
        let shared = Arc::clone(&state);
        Self { endpoint: format!("http://{}", serve(move |request| answer(Arc::clone(&shared), request)).await), state }
    }

    pub fn inject(&self, hook: impl FnMut(&Call) -> Fault + Send + 'static) {
        *self.state.hook.lock().unwrap() = Box::new(hook);
    }

    /// How many items were passed on to the table.
    pub fn landed(&self) -> usize {
        self.state.landed.load(Ordering::Relaxed)
    }

    pub async fn wait_for_late_calls(&self) {
        self.state.late_calls.close();
        self.state.late_calls.wait().await;
    }

    /// The input of each execution.
    pub fn executions(&self) -> Vec<Value> {
        self.state.executions.lock().unwrap().values().cloned().collect()
    }

    /// The detail of each event.
    pub fn published(&self) -> Vec<Value> {
        self.state.published.lock().unwrap().clone()
    }

    /// Lets about this many more items land, and answers every later batch with `then`.
    pub fn allow(&self, mut items: usize, then: fn() -> Fault) {
        self.inject(move |call| {
            let fault = if items == 0 && !call.items.is_empty() { then() } else { Fault::None };
            items = items.saturating_sub(call.items.len());
            fault
        });
    }

    pub fn behave(&self) {
        self.inject(|_| Fault::None);
    }

    /// Every batch that was sent, in the order of arrival.
    pub fn batches(&self) -> Vec<Vec<Value>> {
        self.state.batches.lock().unwrap().clone()
    }
}

/// Serves HTTP on a free port until the test's runtime ends, and returns the address.
pub async fn serve<F>(answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> String
where
    F: Future<Output = Result<Response<Body>, &'static str>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper::service::service_fn(answer.clone());
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    address
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

fn json_answer(status: u16, body: &Value) -> Response<Body> {
    Response::builder().status(status).body(whole(body.to_string())).unwrap()
}

fn error_answer(status: u16, code: &str, is_json: bool) -> Response<Body> {
    let (code, message) = code.split_once(": ").unwrap_or((code, "injected"));
    if is_json {
        return json_answer(status, &json!({"__type": format!("com.amazonaws#{code}"), "message": message}));
    }
    Response::builder().status(status).body(whole(format!("<Error><Code>{code}</Code></Error>"))).unwrap()
}

async fn answer(state: Arc<State>, request: Request<Incoming>) -> Result<Response<Body>, &'static str> {
    let (mut head, body) = request.into_parts();
    let mut body = body.collect().await.map_err(|_| "the client has gone")?.to_bytes();
    let target =
        head.headers.get("x-amz-target").map(|target| target.to_str().unwrap().split_once('.').unwrap().1.to_owned());
    let operation = target.clone().unwrap_or_else(|| format!("{} {}", head.method, head.uri.path()));
    let mut batch = if operation == "BatchWriteItem" { serde_json::from_slice(&body).unwrap() } else { Value::Null };
    let mut requests = batch["RequestItems"][TABLE].as_array().cloned().unwrap_or_default();
    if ["PutItem", "UpdateItem", "DeleteItem"].contains(&operation.as_str()) {
        let single: Value = serde_json::from_slice(&body).unwrap();
        requests.push(json!({"PutRequest": {"Item": single.get("Item").or(single.get("Key"))}}));
    }
    let items: Vec<Value> = requests.iter().map(|request| request["PutRequest"]["Item"].clone()).collect();
    if !batch.is_null() {
        state.batches.lock().unwrap().push(items.clone());
    }
    let starts_execution = operation == "StartExecution";
    let publishes = operation == "PutEvents";
    let mut fault =
        (state.hook.lock().unwrap())(&Call { operation, headers: head.headers.clone(), body: body.clone(), items });

    let mut unprocessed = Vec::new();
    match &mut fault {
        Fault::Error(status, code) => return Ok(error_answer(*status, code, target.is_some())),
        Fault::ErrorWith(status, code, (name, value)) => {
            let mut answer = error_answer(*status, code, target.is_some());
            answer.headers_mut().insert(*name, value.parse().unwrap());
            return Ok(answer);
        }
        Fault::Answer(body) => return Ok(Response::new(whole(Bytes::from(*body)))),
        Fault::Accept(accepted) if accepted.contains(&false) => {
            let those = |wanted| {
                requests.iter().zip(&*accepted).filter(move |(_, it)| **it == wanted).map(|(it, _)| it.clone())
            };
            if those(true).next().is_none() {
                return Ok(json_answer(
                    400,
                    &json!({"__type": "com.amazonaws#ProvisionedThroughputExceededException"}),
                ));
            }
            unprocessed = those(false).rev().collect();
            batch["RequestItems"][TABLE] = those(true).collect();
            body = batch.to_string().into();
            head.headers.insert("content-length", body.len().into());
        }
        Fault::EditRequest(edit) => {
            let mut json = serde_json::from_slice(&body).unwrap();
            edit(&mut json);
            body = json.to_string().into();
            head.headers.insert("content-length", body.len().into());
            head.headers.remove("x-amz-checksum-crc32");
            head.headers.remove("x-amz-sdk-checksum-algorithm");
            head.headers.insert("x-amz-content-sha256", "UNSIGNED-PAYLOAD".parse().unwrap());
        }
        Fault::After(step) => step.await,
        Fault::IgnoreRange => drop(head.headers.remove("range")),
        Fault::Reset => return Err("reset"),
        Fault::Hang => std::future::pending().await,
        _ => {}
    }
    state.landed.fetch_add(requests.len() - unprocessed.len(), Ordering::Relaxed);
    if publishes {
        let detail = serde_json::from_slice::<Value>(&body).unwrap()["Entries"][0]["Detail"].take();
        state.published.lock().unwrap().push(serde_json::from_str(detail.as_str().unwrap()).unwrap());
        return Ok(json_answer(200, &json!({"FailedEntryCount": 0, "Entries": [{"EventId": "1"}]})));
    } else if starts_execution {
        let request: BTreeMap<String, String> = serde_json::from_slice(&body).unwrap();
        let input = serde_json::from_str(&request["input"]).unwrap();
        return Ok(match state.executions.lock().unwrap().insert(request["name"].clone(), input) {
            Some(_) => json_answer(400, &json!({"__type": "ExecutionAlreadyExists"})),
            None => json_answer(200, &json!({"executionArn": "arn", "startDate": 0})),
        });
    }

    let version = head.uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("versionId="));
    let path = version.map_or_else(|| head.uri.to_string(), |version| format!("{}.{version}", head.uri.path()));
    head.uri = format!("{}{path}", state.upstream).parse().unwrap();
    let client = Client::builder(TokioExecutor::new()).build_http();
    let request = Request::from_parts(head, Full::new(body));
    if let Fault::Late(delay) = fault {
        state.late_calls.spawn(async move {
            tokio::time::sleep(delay).await;
            client.request(request).await.unwrap();
        });
        return Err("late");
    }
    let answer = client.request(request).await.map_err(|_| "the servers have gone")?;
    let (mut head, body) = answer.into_parts();
    if let Fault::Header(name, value) = fault {
        head.headers.insert(name, value.parse().unwrap());
    }
    let body = body.collect().await.map_err(|_| "the servers have gone")?.to_bytes();
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut json = serde_json::from_slice(&body).unwrap();
        edit(&mut json);
        Ok(json_answer(head.status.as_u16(), &json))
    };
    match fault {
        Fault::LoseAnswer => Err("lost"),
        Fault::Edit(edit) => edited(&edit),
        Fault::Accept(_) if !unprocessed.is_empty() => {
            edited(&|json| json["UnprocessedItems"] = json!({TABLE: unprocessed}))
        }
        Fault::Cut(bytes) if bytes < body.len() => {
            // The pause lets the first part leave before the connection closes.
            let frames =
                futures::stream::iter([Ok(Frame::data(body.slice(..bytes))), Err("cut")]).then(|frame| async {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    frame
                });
            Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()))
        }
        _ => Ok(Response::from_parts(head, whole(body))),
    }
}
