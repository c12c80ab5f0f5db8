//! What the cluster can tell about a submit before it fails. A question that is not answered blocks nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use spark::checks::Finding;
use spark::kubernetes::access::{self, Need, Rule};
use spark::kubernetes::{
    EXCLUDED_STEPS, Kind, NAMESPACE, Object, PLAIN_SECRETS, POD_NAME, Plan, SERVICE_ACCOUNT, names,
    quota,
};
use spark::{Job, Problem};
use tokio::time::timeout;

use super::client::{Client, Fault};
use super::create::is_over_quota;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1";
/// How long a check that can only warn may hold up a submit.
const ADVICE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Checks<'a> {
    client: &'a Client,
    job: &'a Job,
    plan: &'a Plan,
    /// What the submitter may do. An authorizer other than RBAC may allow more.
    rules: Vec<Rule>,
    rules_are_complete: bool,
    rules_are_recalled: bool,
}

#[derive(Default)]
struct Answer {
    body: Arc<Value>,
    /// It was given to an earlier submit.
    is_recalled: bool,
}

/// Only an answer that warns of nothing `lasts`, so a repair is seen at once.
async fn ask(
    client: &Client,
    path: &str,
    question: &Value,
    lasts: fn(&Value) -> bool,
) -> Result<Answer, Fault> {
    let key = format!("{path} {question}");
    if let Some(body) = client.recent.get(&key, Instant::now()) {
        return Ok(Answer { body, is_recalled: true });
    }
    let method = if question.is_null() { Method::GET } else { Method::POST };
    let body = Arc::new(client.try_once::<Value>(method, path, question).await?);
    if lasts(&body) {
        client.recent.keep(key, body.clone(), Instant::now());
    }
    Ok(Answer { body, is_recalled: false })
}

impl<'a> Checks<'a> {
    /// One request, which settles the permissions of the usual submit. It also opens the connection
    /// that the requests in parallel then share.
    pub async fn start(client: &'a Client, job: &'a Job, plan: &'a Plan) -> Result<Self, Fault> {
        let question = json!({"spec": {"namespace": plan.namespace}});
        let path = format!("{REVIEWS}/selfsubjectrulesreviews");
        // What the rules do not grant is asked about one by one.
        let review = match ask(client, &path, &question, |_| true).await {
            Ok(review) => review,
            // No other request would fare better.
            Err(fault @ (Fault::SignIn(_) | Fault::Unreachable(_))) => return Err(fault),
            Err(fault) if fault.is_busy() || fault.is(StatusCode::UNAUTHORIZED) => {
                return Err(fault);
            }
            Err(_) => Answer::default(),
        };
        let status = &review.body["status"];
        Ok(Self {
            client,
            job,
            plan,
            rules: Vec::deserialize(&status["resourceRules"]).unwrap_or_default(),
            rules_are_complete: status["incomplete"] != true,
            rules_are_recalled: review.is_recalled,
        })
    }

    /// What `submitter` would have found, had it not gone by an earlier submit's answers.
    pub async fn revoked(&self, fault: &Fault, waits: bool) -> Option<Finding> {
        if !self.rules_are_recalled || !fault.is(StatusCode::FORBIDDEN) || is_over_quota(fault) {
            return None;
        }
        self.client.recent.forget();
        Self::start(self.client, self.job, self.plan).await.ok()?.submitter(waits).await
    }

    /// The submitter's missing permissions, all at once.
    pub async fn submitter(&self, waits: bool) -> Option<Finding> {
        let mut doubtful = access::to_submit(self.plan, waits);
        doubtful.retain(|need| !need.is_granted_by(&self.rules));
        let missing =
            self.denied(&format!("{REVIEWS}/selfsubjectaccessreviews"), json!({}), &doubtful).await;
        if missing.is_empty() {
            return None;
        }
        let namespace = &self.plan.namespace;
        let found = self.client.find::<Value>(&format!("/api/v1/namespaces/{namespace}")).await;
        if matches!(found, Ok(None)) {
            return Some(Finding::error("permissions", self.no_namespace()));
        }
        let user = self.user().await;
        let problem = Problem::new(format!(
            "{user} is forbidden to {} in the namespace {namespace}",
            access::describe(&missing)
        ))
        .evidence(format!("signed in with {}", self.client.login().source))
        .all_evidence(self.ways_around(&missing))
        .hint(format!(
            "have an administrator apply this:\n{}",
            access::grant("spark-submitter", namespace, &missing, &user)
        ));
        Some(Finding::error("permissions", problem))
    }

    fn ways_around(&self, missing: &[Need]) -> Vec<String> {
        let lacks = |kind: Kind| missing.iter().any(|need| need.resource == kind.plural());
        let mut ways = Vec::new();
        if lacks(Kind::Secret) && !self.plan.secret_settings.is_empty() {
            ways.push(format!("a Secret is to hold {}", self.plan.secret_settings.join(", ")));
            ways.push(format!(
                "{PLAIN_SECRETS}=true puts that in a ConfigMap instead, in clear text"
            ));
        }
        if lacks(Kind::NetworkPolicy) {
            let step = "org.apache.spark.deploy.k8s.features.NetworkPolicyFeatureStep";
            ways.push(format!("{EXCLUDED_STEPS}={step} leaves out the NetworkPolicy"));
        }
        ways
    }

    /// Has the server judge the pod without storing it.
    pub async fn admission(&self) -> Option<Finding> {
        let Plan { pod, namespace, .. } = self.plan;
        let path = format!("{}?dryRun=All", pod.kind.path(namespace));
        let answer = self.client.try_once::<Value>(Method::POST, &path, &pod.body).await;
        Some(Finding::error(
            "admission",
            self.explain(pod, &answer.err().filter(Fault::is_verdict)?),
        ))
    }

    /// What can only warn.
    pub async fn advice(&self) -> Vec<Finding> {
        let (driver, quota) = join(self.driver_advice(), self.quota_advice()).await;
        driver.into_iter().chain(quota).collect()
    }

    pub async fn driver_advice(&self) -> Option<Finding> {
        timeout(ADVICE_PATIENCE, self.driver()).await.ok()?
    }

    /// It must end before the driver is created, which would otherwise be counted twice.
    pub async fn quota_advice(&self) -> Option<Finding> {
        timeout(ADVICE_PATIENCE, self.quota()).await.ok()?
    }

    /// Only a warning: a driver that starts no executors needs no permission.
    async fn driver(&self) -> Option<Finding> {
        let (namespace, account) = (&self.plan.namespace, self.plan.driver_account.as_ref()?);
        // The API server will refuse the pod. Nor may a name of any length be kept.
        names::is_object_name(account).then_some(())?;
        self.may(Need {
            group: "authorization.k8s.io",
            resource: "localsubjectaccessreviews",
            verb: "create",
        })?;
        let path = format!("{REVIEWS}/namespaces/{namespace}/localsubjectaccessreviews");
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let groups = [
            "system:authenticated",
            "system:serviceaccounts",
            &format!("system:serviceaccounts:{namespace}"),
        ];
        let who = json!({"user": user, "groups": groups});
        if self.denied(&path, who.clone(), &access::to_start_executors()).await.is_empty() {
            return None;
        }
        let missing = self.denied(&path, who, &access::to_drive()).await;
        let grant = access::grant("spark-driver", namespace, &missing, &user);
        let problem = Problem::new(format!(
            "the driver's service account `{account}` may not start executors"
        ))
        .evidence(format!("it may not {}", access::describe(&missing)))
        .hint(format!("name another with {SERVICE_ACCOUNT}, or apply this:\n{grant}"));
        Some(Finding::warning("driver-permissions", problem))
    }

    async fn quota(&self) -> Option<Finding> {
        self.plan.driver_account.as_ref()?;
        self.may(Need { group: "", resource: "resourcequotas", verb: "list" })?;
        let path =
            format!("/api/v1/namespaces/{}/resourcequotas?resourceVersion=0", self.plan.namespace);
        let is_empty = |list: &Value| list["items"][0].is_null();
        let list = ask(self.client, &path, &Value::Null, is_empty).await.ok()?;
        let quotas = Vec::deserialize(&list.body["items"]).ok()?;
        Some(Finding::warning("quota", quota::check(&quotas, self.job, self.plan).ok()??))
    }

    /// Spares a question that would be refused.
    fn may(&self, need: Need) -> Option<()> {
        (!self.rules_are_complete || need.is_granted_by(&self.rules)).then_some(())
    }

    async fn denied(&self, path: &str, who: Value, needs: &[Need]) -> Vec<Need> {
        let answers = join_all(needs.iter().map(|need| self.denial(path, &who, *need))).await;
        answers.into_iter().flatten().collect()
    }

    async fn denial(&self, path: &str, who: &Value, need: Need) -> Option<Need> {
        let mut review = json!({"spec": who});
        review["spec"]["resourceAttributes"] = need.attributes(&self.plan.namespace);
        let is_allowed = |answer: &Value| answer["status"]["allowed"] == true;
        let answer = ask(self.client, path, &review, is_allowed).await.ok()?;
        let status = &answer.body["status"];
        (status["allowed"] == false && status["evaluationError"].is_null()).then_some(need)
    }

    async fn user(&self) -> String {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review: Value =
            self.client.try_once(Method::POST, path, &json!({})).await.unwrap_or_default();
        review["status"]["userInfo"]["username"].as_str().unwrap_or("the submitter").to_owned()
    }

    fn no_namespace(&self) -> Problem {
        let namespace = &self.plan.namespace;
        Problem::new(format!("the namespace {namespace} does not exist"))
            .all_evidence(self.job.conf.setting(NAMESPACE))
            .hint(format!("correct {NAMESPACE}, or run `kubectl create namespace {namespace}`"))
    }

    /// The API server itself tells of a missing namespace or account, or a full quota, at no cost
    /// to a submit that has none of these faults.
    pub fn explain(&self, object: &Object, fault: &Fault) -> Problem {
        let (conf, namespace) = (&self.job.conf, &self.plan.namespace);
        let problem = self.client.problem(&format!("cannot create {object}"), fault);
        let kubectl = format!("kubectl -n {namespace}");
        if fault.is_missing_object() && fault.says("namespaces \"") {
            self.no_namespace()
        } else if fault.says("error looking up service account") {
            let hint =
                format!("correct {SERVICE_ACCOUNT}, or run `{kubectl} create serviceaccount NAME`");
            problem.all_evidence(conf.setting(SERVICE_ACCOUNT)).hint(hint)
        } else if fault.says("must specify limits.cpu") {
            problem.hint(
                "set spark.kubernetes.driver.limit.cores and spark.kubernetes.executor.limit.cores",
            )
        } else if is_over_quota(fault) {
            problem.hint(format!(
                "ask for less, or wait for other jobs; see `{kubectl} describe quota`"
            ))
        } else if fault.has_reason("AlreadyExists") {
            problem
                .all_evidence(conf.setting(POD_NAME))
                .hint("choose another name, or delete the earlier pod")
        } else {
            problem
        }
    }
}
