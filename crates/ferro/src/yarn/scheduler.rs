//! What the ResourceManager and the scheduler's own file say of the queues.

use anyhow::Result;
use hadoop::records::{self, QueueAccess, QueueState};
use spark::yarn::queues::{Queue, Scheduler};

use super::connection::Connection;
use crate::storage::configuration::side_file;

/// The settings with which the Capacity Scheduler moves a job or makes a queue for it.
const PLACEMENT: [&str; 4] =
    ["queue-mappings", "mapping-rule", "auto-create-child-queue", "auto-queue-creation"];

/// A question that the ResourceManager refuses leaves its check out.
pub async fn read(connection: &Connection) -> Result<Scheduler> {
    let (manager, site) = (&connection.manager, connection.site());
    let (root, access, nodes) =
        tokio::join!(manager.queue("root"), manager.queue_access(), manager.node_count());
    let mut queues = Vec::new();
    if let Ok(Some(root)) = &root {
        flatten(root, "", access.as_deref().unwrap_or_default(), &mut queues);
    }
    let file = side_file(site, "capacity-scheduler.xml").unwrap_or_default();
    let has_rules = file.entries().chain(site.entries()).any(|(key, value)| {
        key.starts_with("yarn.scheduler.capacity.")
            && PLACEMENT.iter().any(|it| key.contains(it))
            && !matches!(value.trim(), "" | "false")
    });
    let is_capacity = site
        .get("yarn.resourcemanager.scheduler.class")
        .is_none_or(|class| class.ends_with(".CapacityScheduler"));
    let is_from_file =
        site.get("yarn.scheduler.configuration.store.class").is_none_or(|store| store == "file");
    Ok(Scheduler {
        queues,
        nodes: nodes.map_or(1, |count| count as u64),
        places_as_asked: is_capacity && is_from_file && !file.files().is_empty() && !has_rules,
        enforces_acls: site.is_true("yarn.acl.enable"),
    })
}

fn flatten(queue: &records::Queue, parent: &str, access: &[QueueAccess], all: &mut Vec<Queue>) {
    // Releases differ on whether a queue goes by its path or by the last part of it.
    let name = queue.name.rsplit('.').next().unwrap_or_default();
    let path = if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
    let mut rights = access.iter().filter(|it| it.queue == path || it.queue == name).peekable();
    let maximum = queue
        .partitions
        .iter()
        .find(|it| it.name.is_empty())
        .and_then(|it| it.limits.maximum.as_ref());
    all.push(Queue {
        path: path.clone(),
        is_leaf: queue.children.is_empty(),
        is_running: queue.state == QueueState::Running as i32,
        // Both rights, to submit and to administer, let a job in.
        may_submit: rights.peek().is_none() || rights.any(|it| !it.rights.is_empty()),
        max_mib: maximum.map(|it| it.memory_mib as u64),
    });
    queue.children.iter().for_each(|child| flatten(child, &path, access, all));
}

/// The least that a container is given, and the step that it grows by, in MiB.
pub fn rounding(site: &hadoop::Site) -> Result<(u64, u64)> {
    let minimum = site.number("yarn.scheduler.minimum-allocation-mb")?.unwrap_or(1024);
    let class = site.get("yarn.resourcemanager.scheduler.class").unwrap_or_default();
    let step = match class.ends_with(".FairScheduler") {
        true => site
            .number("yarn.resource-types.memory-mb.increment-allocation")
            .unwrap_or_default()
            .or(site.number("yarn.scheduler.increment-allocation-mb")?)
            .unwrap_or(1024),
        false => minimum,
    };
    Ok((minimum.max(0) as u64, step.max(1) as u64))
}
