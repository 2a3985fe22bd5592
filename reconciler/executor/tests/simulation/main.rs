//! The real planner, executor, journal and fold against a seeded model of the cloud, disk and clock.
//!
//! `QUITTANCE_SEEDS=100000` runs more seeds, and `QUITTANCE_SEED=7` one, with its events printed.

mod aws;
mod chaos;
mod cloud;
mod commands;
mod disk;
mod dry_runs;
mod judge;
mod progress;
mod reads;
mod scenario;
mod scripted;
mod world;
mod writer;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::scenario::Scenario;
use crate::world::World;
use crate::writer::Simulation;

/// It stops early once one seed in this many has failed.
const SEEDS_PER_FAILURE: u64 = 200;
const SEEDS: u64 = 2000;
/// Some of that many seeds must come to each of these, or the model has lost a part of its reach.
const SORTS: &str = "Member, Dependant, Named, Inside, Follower, Marked, Sighted, Excepted, Update, \
    Cancel, Empty, Delete abandon, Create by_tool, Update by_tool, Delete by_tool, Partial, Dropped, \
    Reassigned, Spared, Discarded, a signal, a waiver, a waived place, a damaged commit, a plan, \
    a dry revision, a dry teardown, a dry partial teardown, a foretold failure, a foretold refusal, \
    a result of a call, several results, a result found by its mark, a repeated call, a refused call, \
    a role that may not tag, a change by a call, a deletion by a call, a creation of what the run has, \
    a creation that a stranger got ahead of, a name taken from a call, a replaced result, \
    an undone link, a lifted protection, a deletion after its users', a deletion by a generated row, \
    a blind row, a failing row, a doubt over a wrong row, a doubt over a taken name, \
    a doubt over a lost reply";

/// Returns the sorts of thing that happened.
fn simulate(seed: u64, verbose: bool) -> Result<Vec<String>, String> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let mut world = World::new(seed);
        let scenario = Scenario::new(&mut world.rng);
        let mut simulation = Simulation::new(world, scenario, verbose);
        let result = match simulation.endure_faults().await {
            Ok(paused) => simulation.follow_advice(paused).await,
            Err(failure) => Err(failure),
        };
        simulation.world.get().violations.pop().map_or(result, Err)?;
        simulation.judge_secrecy()?;
        let mut seen = simulation.narrator.seen.lock().unwrap().clone();
        seen.extend(simulation.world.get().reached.iter().map(|it| it.to_string()));
        Ok(seen.into_iter().collect())
    })
}

#[test]
fn the_guarantees_hold_for_every_seed() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let only = number("QUITTANCE_SEED");
    let seeds = only.map_or(0..number("QUITTANCE_SEEDS").unwrap_or(SEEDS), |seed| seed..seed + 1);
    let next = AtomicU64::new(seeds.start);
    let (failures, seen) = (Mutex::new(Vec::new()), Mutex::new(BTreeMap::<_, u64>::new()));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seeds.contains(&seed)
            && failures.lock().unwrap().len() as u64
                <= (seeds.end - seeds.start) / SEEDS_PER_FAILURE
        {
            let result = std::panic::catch_unwind(|| simulate(seed, only.is_some()));
            match result.unwrap_or(Err("it panicked".into())) {
                Ok(sorts) => sorts
                    .into_iter()
                    .for_each(|it| *seen.lock().unwrap().entry(it).or_default() += 1),
                Err(why) => {
                    eprintln!("QUITTANCE_SEED={seed}: {why}");
                    failures.lock().unwrap().push(seed)
                }
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work))
    });
    let (failures, seen) = (failures.into_inner().unwrap(), seen.into_inner().unwrap());
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
    println!("This many seeds came to each sort of thing: {seen:#?}");
    let unseen = Vec::from_iter(SORTS.split(", ").filter(|it| !seen.contains_key(*it)));
    assert!(seeds.end - seeds.start < SEEDS || unseen.is_empty(), "no seed came to {unseen:?}");
}

/// Each has found a fault that the first seeds miss. A change in the random draws defuses them.
#[test]
fn the_guarantees_hold_for_some_rare_seeds() {
    let seeds = "4076 7891 15812 16147 22780 33996 36815 76238 77040 99500 153801 165073 171115 \
        227496 279116 326216 408359 603536";
    for seed in seeds.split(' ').map(|it| it.parse().unwrap()) {
        assert_eq!(simulate(seed, false).err(), None, "QUITTANCE_SEED={seed}");
    }
}
