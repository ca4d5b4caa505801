//! Web search, by Wikipedia or Tavily.

use std::sync::OnceLock;
use std::time::Duration;

use consort_domain::error::{Result, bail, internal};
use consort_domain::text::{clip, one_line};
use consort_protocol::{Problem, Source};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::address::Allowed;
use crate::http;
use crate::page_reader::{Page, PageReader};

const RESULTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_BYTES: usize = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct WebSearch {
    service: Service,
    url: String,
    client: OnceLock<reqwest::Result<reqwest::Client>>,
    /// Wikimedia asks for at most three requests at once.
    turns: Semaphore,
    user_agent: String,
    pages: PageReader,
}

enum Service {
    Wikipedia,
    Tavily { key: Option<String> },
}

impl WebSearch {
    /// `None` where web search is off.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>, Problem> {
        let (service, url, at_once) = match variable("CONSORT_WEB_SEARCH").as_deref() {
            None | Some("wikipedia") => (Service::Wikipedia, "https://en.wikipedia.org", 3),
            Some("tavily") => {
                (Service::Tavily { key: variable("TAVILY_API_KEY") }, "https://api.tavily.com", 16)
            }
            Some("off") => return Ok(None),
            Some(other) => {
                let problem =
                    Problem::bad_request(format!("There is no web search service {other:?}."));
                return Err(problem.fix("Set CONSORT_WEB_SEARCH to wikipedia, tavily or off."));
            }
        };
        let url = variable("CONSORT_WEB_SEARCH_URL")
            .as_deref()
            .unwrap_or(url)
            .trim_end_matches('/')
            .to_owned();
        // Wikimedia asks for a way to reach whoever runs a client, and serves those who give one more.
        let user_agent = variable("CONSORT_CONTACT")
            .map_or(http::USER_AGENT.to_owned(), |contact| {
                http::USER_AGENT.replace(')', &format!("; {contact})"))
            });
        let pages = PageReader::new(
            Allowed::parse(&variable("CONSORT_FETCH_ALLOW").unwrap_or_default()),
            user_agent.clone(),
        );
        Ok(Some(Self {
            service,
            url,
            client: OnceLock::new(),
            turns: Semaphore::new(at_once),
            user_agent,
            pages,
        }))
    }

    /// Refuses a service that lacks its key.
    pub fn check(&self) -> Result<(), Problem> {
        match self.service {
            Service::Tavily { key: None } => {
                Err(Problem::bad_request("Tavily is named, but it has no key.")
                    .fix("Set TAVILY_API_KEY."))
            }
            _ => Ok(()),
        }
    }

    /// Pages for `query`, best first, each with the text that the service gives for it.
    pub async fn search(&self, query: &str) -> Result<Vec<Source>> {
        self.check()?;
        let client = self
            .client
            .get_or_init(|| http::client().user_agent(&self.user_agent).timeout(TIMEOUT).build());
        let client = client.as_ref().map_err(|error| internal!("no HTTP client: {error}"))?;
        let (mut results, url, text) = match &self.service {
            Service::Wikipedia => {
                let fixed = "action=query&format=json&formatversion=2&generator=search&prop=extracts%7Cinfo&inprop=url&exintro=1&explaintext=1";
                let request =
                    client.get(format!("{}/w/api.php?{fixed}&gsrlimit={RESULTS}", self.url));
                let answer = self.send(request.query(&[("gsrsearch", query)])).await?;
                if let Some(error) = answer["error"]["info"].as_str() {
                    bail!("Wikipedia answered: {}", clip(error, 200));
                }
                (
                    answer["query"]["pages"].as_array().cloned().unwrap_or_default(),
                    "fullurl",
                    "extract",
                )
            }
            Service::Tavily { key } => {
                let request = client
                    .post(format!("{}/search", self.url))
                    .bearer_auth(key.as_deref().unwrap_or_default());
                let answer = self
                    .send(request.json(
                        &json!({"query": query, "search_depth": "basic", "max_results": RESULTS}),
                    ))
                    .await?;
                (answer["results"].as_array().cloned().unwrap_or_default(), "url", "content")
            }
        };
        // Wikipedia lists pages by id, and gives their rank beside them.
        results.sort_by_key(|result| result["index"].as_u64());
        let source = |result: &Value| {
            let url = result[url].as_str().filter(|url| {
                url.len() < 2_000
                    && ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme))
            })?;
            let title = clip(&one_line(result["title"].as_str().unwrap_or(url)), 200);
            let passage = result[text].as_str().filter(|text| !text.trim().is_empty())?.to_owned();
            Some(Source { title, passage, url: Some(url.to_owned()), ..Source::default() })
        };
        Ok(results.iter().filter_map(source).take(RESULTS).collect())
    }

    /// The search service's own pages count against its limit on requests at once.
    pub async fn read_page(&self, url: &str) -> Result<Page> {
        let origin = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        self.pages.read(url, (origin(url) == origin(&self.url)).then_some(&self.turns)).await
    }

    /// Tries twice where the service is busy or unreachable. Any other refusal is final.
    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let _turn = self.turns.acquire().await?;
        let first = request
            .try_clone()
            .ok_or_else(|| internal!("the search address is not valid"))?
            .send()
            .await;
        let busy = |status: StatusCode| {
            status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
        };
        let usual = Duration::from_millis(300);
        let wait = match &first {
            Ok(response) if busy(response.status()) => Some(
                http::retry_after(|name| response.headers().get(name)?.to_str().ok())
                    .unwrap_or(usual),
            ),
            Ok(_) => None,
            Err(error) => (!error.is_timeout()).then_some(usual),
        };
        let response = match wait.filter(|wait| *wait <= LONGEST_WAIT) {
            Some(wait) => {
                tokio::time::sleep(wait).await;
                request.send().await
            }
            None => first,
        };
        let response =
            response.map_err(|_| internal!("the search service could not be reached"))?;
        match response.status().as_u16() {
            200 => http::read_body(response, ANSWER_BYTES)
                .await
                .ok()
                .and_then(|json| serde_json::from_slice(&json).ok())
                .ok_or_else(|| internal!("the search service's answer could not be read")),
            status @ (401 | 403 | 432 | 433) => {
                bail!("the search service refused the key or its plan is used up (status {status})")
            }
            status => bail!("the search service answered with status {status}"),
        }
    }
}
