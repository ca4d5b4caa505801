//! The health checks. The deep one uses each thing that Consort relies on and names the fix for a failure.

use std::collections::HashSet;
use std::sync::Arc;

use consort_domain::error::{Result, ensure};
use consort_domain::rank::QueryTerms;
use consort_domain::text::{clip, one_line};
use consort_identity::Policy;
use consort_io::child::Children;
use consort_models::{Meter, Models, OFFLINE_NOTICE, Progress, Readiness, Request, Turn};
use consort_protocol::{ModelRole, Problem};
use consort_search::{Library, Scope};
use consort_store::{Caller, Key, Store, Write};

type Checked = (&'static str, Result<String>);

const ANSWERS: &str = "It answers.";
const ROLES: [ModelRole; 8] = [
    ModelRole::Orchestrator,
    ModelRole::Code,
    ModelRole::Summarizer,
    ModelRole::Report,
    ModelRole::Research,
    ModelRole::Rag,
    ModelRole::Memory,
    ModelRole::Title,
];

#[derive(Clone)]
pub struct HealthChecks {
    pub store: Store,
    pub models: Models,
    pub library: Arc<Library>,
    pub children: Children,
    pub policy: Arc<Policy>,
}

impl HealthChecks {
    /// The checks that wake nothing and spend nothing, after whether the offline model is in use.
    pub async fn quick(&self) -> (bool, Vec<Checked>) {
        let read = self.store.config().await;
        let config = read.as_ref().cloned().unwrap_or_default();
        let models = &self.models;
        let offline = !models.has_language_model(&config, ModelRole::Orchestrator);
        let embeddings =
            models.embedder().map_or("None is set, so search is by keyword.".to_owned(), |model| {
                match model.readiness() {
                    Readiness::Ready => model.name(),
                    Readiness::Loading => {
                        format!(
                            "{} is loading. Search is by keyword until it is ready.",
                            model.name()
                        )
                    }
                    Readiness::Unavailable(why) => format!("Search is by keyword. {why}"),
                }
            });
        let results = vec![
            ("store", read.map(|_| "It can be read.".to_owned())),
            (
                "model",
                Ok(if offline {
                    OFFLINE_NOTICE.to_owned()
                } else {
                    models.allowed(&config).swap_remove(0)
                }),
            ),
            ("embeddings", Ok(embeddings)),
        ];
        (offline, results)
    }

    pub async fn deep(&self, admin: Caller, trace_id: String) -> Result<Vec<Checked>> {
        let meter =
            Meter::for_user(&self.store, &admin.owner, admin.kind, "health", &trace_id).await?;
        let store = async {
            let probe = Write::put(
                Key::new("SYSTEM", "HEALTH"),
                &serde_json::json!({"traceId": trace_id}),
            )?;
            self.store.table.apply(probe).await.map(|()| "It can be read and written.".to_owned())
        };
        let files = async {
            let key = admin.owner.scratch("health", "probe");
            self.store.files.put(&key, "probe".into()).await?;
            ensure!(self.store.read_file(&key).await? == "probe", "a file read back differently");
            Ok("They can be read and written.".to_owned())
        };
        let search = async {
            let Some(index) = &self.library.index else {
                return Ok("It runs in process.".to_owned());
            };
            let scope = Scope { owners: vec![admin.owner.clone()], document_ids: Vec::new() };
            index
                .holding(&scope, &QueryTerms::new("health"))
                .await
                .map(|_| "The index answers.".to_owned())
        };
        let embeddings = async {
            self.models.ready_space()?;
            let embedded =
                self.models.embed(&meter, "health", std::slice::from_ref(&trace_id)).await;
            Some(("embeddings", embedded.map(|_| ANSWERS.to_owned())))
        };
        let sso = async {
            let found = self.policy.sso.as_ref()?.discover().await;
            Some(("sso", found.map(|_| ANSWERS.to_owned()).map_err(Into::into)))
        };
        let children =
            async { self.children.probe().await.map(|()| "They start and answer.".to_owned()) };
        let (store, files, children, search, model, embeddings, sso) = tokio::join!(
            store,
            files,
            children,
            search,
            models(&self.models, &meter),
            embeddings,
            sso
        );
        let storage = "Check that the stack's table, bucket and roles have not been changed by hand, and that the disk is not full.";
        let waking = "Try again in a minute: a collection takes up to 30 s to wake, and a new one refuses requests at first. \
        For your own SearchEndpoint, let the functions' roles in by its access policy.";
        let checks = [
            ("store", fixed(store, storage)),
            ("files", fixed(files, storage)),
            (
                "processes",
                fixed(
                    children,
                    "Files are read and commands are run in child processes. Let Consort start them.",
                ),
            ),
            ("search", fixed(search, waking)),
            ("model", model),
        ];
        Ok(checks.into_iter().chain(embeddings).chain(sso).collect())
    }
}

/// Only an admin sees this, so the cause is given whole.
fn fixed(result: Result<String>, fix: &str) -> Result<String> {
    result.map_err(|error| {
        Problem::run_failed(clip(&one_line(&format!("It failed: {error:#}.")), 500)).fix(fix).into()
    })
}

/// Calls each model that some role is served by, since access is granted one by one.
async fn models(models: &Models, meter: &Meter) -> Result<String> {
    let mut called = HashSet::new();
    for role in ROLES {
        if !called.insert(models.serving(&meter.config, role, None)?) {
            continue;
        }
        let request = Request {
            role,
            purpose: "health",
            system: "Reply with one word.".to_owned(),
            turns: vec![Turn::user("Are you there?")],
            tools: Vec::new(),
        };
        // A fallback that answers would hide that the first model does not.
        let (mut failure, mut fell_back) = (None, false);
        let mut on_event = |progress: Progress| match progress {
            _ if fell_back => {}
            Progress::Again { fallback: Some(_) } => fell_back = true,
            Progress::Failed(problem) => failure = Some(problem.clone()),
            Progress::Again { fallback: None } => failure = None,
            _ => {}
        };
        models.generate(meter, &request, &mut on_event).await?;
        failure.map_or(Ok(()), Err)?;
    }
    Ok(if models.has_language_model(&meter.config, ModelRole::Orchestrator) {
        ANSWERS
    } else {
        OFFLINE_NOTICE
    }
    .to_owned())
}
