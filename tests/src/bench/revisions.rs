//! Changing one of 1,000 objects, in a young environment and in an old one.

use std::cell::Cell;

use quittance_lab::{Lab, Sandbox};

use super::cluster::with_chart;
use super::{race, seconds, target};

const OBJECTS: usize = 1000;
const UP: &str = "quittance up bench";

/// A deployment of the chart, with the command that brings it up to date.
struct Deployed {
    sandbox: Sandbox,
    update: &'static str,
    version: Cell<u32>,
}

impl Deployed {
    fn new(lab: &Lab, sandbox: Sandbox, update: &'static str) -> Self {
        let sandbox = with_chart(lab, sandbox, OBJECTS - 1);
        let step = "{id: all, kubernetes: {manifests: [chart/templates], namespace: NS}}";
        sandbox.write("quittance.yaml", &format!("{{name: bench, steps: [{step}]}}"));
        let deployed = Self { sandbox, update, version: Cell::new(0) };
        deployed.change_one();
        deployed
    }

    /// Returns the seconds that it took, and checks that the change has arrived.
    fn change_one(&self) -> f64 {
        let Self { sandbox, update, version } = self;
        version.set(version.get() + 1);
        let data = format!("{{version: '{}'}}", version.get());
        let object =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: one}}, data: {data}}}");
        sandbox.write("chart/templates/one.yaml", &object);
        let time = seconds(|| sandbox.shell(update).exits(0));
        let live = sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/one"));
        assert_eq!(live.expect("it is deployed")["data"]["version"], version.get().to_string());
        time
    }
}

impl Drop for Deployed {
    fn drop(&mut self) {
        self.sandbox.cluster.delete(&self.sandbox.fill("/api/v1/namespaces/NS/configmaps"));
    }
}

pub fn measure(lab: &Lab, new_sandbox: impl Fn() -> Sandbox) {
    let deploy = |update| Deployed::new(lab, new_sandbox(), update);
    println!("Change one of 1,000 ConfigMaps");
    let counted = deploy(UP);
    counted.sandbox.set("KUBECONFIG", &counted.sandbox.path("home/kubeconfig").to_string_lossy());
    counted.change_one();
    target("writes", counted.sandbox.proxy.changes().len() as f64, 1.0..=1.0);
    drop(counted);

    let (old, helm) = (deploy(UP), deploy("helm -n NS upgrade --install c chart"));
    // The rounds are then the 99th, the 100th and the 101st change.
    (1..99).for_each(|_| _ = old.change_one());
    let [first, hundredth, helm] = race([
        ("quittance up, the first change", &mut || deploy(UP).change_one()),
        ("quittance up, the hundredth change", &mut || old.change_one()),
        ("helm upgrade", &mut || helm.change_one()),
    ]);
    target("times as fast as Helm", helm / first, 15.0..);
    target("the hundredth against the first", hundredth / first, ..=2.0);
}
