//! The deep health check, which uses each thing that Consort relies on and names the fix for a failure.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use consort_domain::rank::Asked;
use consort_domain::text::{clip, one_line};
use consort_models::{Meter, OFFLINE_NOTICE, Offline, Progress, Request, Turn};
use consort_protocol::{ModelRole, Problem};
use consort_search::Scope;
use consort_store::{Caller, Key, Write};

use crate::Api;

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

pub(crate) async fn deep_checks(
    api: &Api,
    admin: Caller,
    trace_id: String,
) -> Result<Vec<Checked>> {
    let app = &api.app;
    let meter = app.meter_for(&admin.owner, admin.kind, "health", &trace_id).await?;
    let store = async {
        let probe =
            Write::put(Key::new("SYSTEM", "HEALTH"), &serde_json::json!({"traceId": trace_id}))?;
        app.store.table.apply(probe).await.map(|()| "It can be read and written.".to_owned())
    };
    let files = async {
        let key = admin.owner.scratch("health", "probe");
        app.store.files.put(&key, "probe".into()).await?;
        ensure!(app.store.read_file(&key).await? == "probe", "a file read back differently");
        Ok("They can be read and written.".to_owned())
    };
    let search = async {
        let Some(index) = &app.library.index else { return Ok("It runs in process.".to_owned()) };
        let scope = Scope { owners: vec![admin.owner.clone()], document_ids: Vec::new() };
        index.holding(&scope, &Asked::new("health")).await.map(|_| "The index answers.".to_owned())
    };
    let embeddings = async {
        app.models.ready_space()?;
        let embedded = app.models.embed(&meter, "health", std::slice::from_ref(&trace_id)).await;
        Some(("embeddings", embedded.map(|_| ANSWERS.to_owned())))
    };
    let sso = async {
        let found = api.policy.sso.as_ref()?.discover().await;
        Some(("sso", found.map(|_| ANSWERS.to_owned()).map_err(Into::into)))
    };
    let children =
        async { app.children.probe().await.map(|()| "They start and answer.".to_owned()) };
    let (store, files, children, search, model, embeddings, sso) =
        tokio::join!(store, files, children, search, models(api, &meter), embeddings, sso);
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

/// Only an admin sees this, so the cause is given whole.
fn fixed(result: Result<String>, fix: &str) -> Result<String> {
    result.map_err(|error| {
        Problem::run_failed(clip(&one_line(&format!("It failed: {error:#}.")), 500)).fix(fix).into()
    })
}

/// Calls each model that some role is served by, since access is granted one by one.
async fn models(api: &Api, meter: &Meter) -> Result<String> {
    let (models, mut called) = (&api.app.models, HashSet::new());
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
            offline: Offline::Say("Yes.".to_owned()),
        };
        // A fallback that answers would hide that the first model does not.
        let (mut failure, mut fell_back) = (None, false);
        let mut heed = |progress: Progress| match progress {
            _ if fell_back => {}
            Progress::Again { fallback: Some(_) } => fell_back = true,
            Progress::Failed(problem) => failure = Some(problem.clone()),
            Progress::Again { fallback: None } => failure = None,
            _ => {}
        };
        models.generate(meter, &request, &mut heed).await?;
        failure.map_or(Ok(()), Err)?;
    }
    Ok(if models.is_offline(&meter.config) { OFFLINE_NOTICE } else { ANSWERS }.to_owned())
}
