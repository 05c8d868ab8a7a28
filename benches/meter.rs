//! Time, CPU and memory, from the clock and `/proc`.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The milliseconds that some work takes.
pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = work();
    start.elapsed().as_secs_f64() * 1e3
}

pub struct Samples(Vec<f64>);

impl Samples {
    pub fn of(count: usize, sample: impl FnMut(usize) -> f64) -> Samples {
        let mut samples: Vec<_> = (0..count).map(sample).collect();
        samples.sort_by(f64::total_cmp);
        Samples(samples)
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    pub fn least(&self) -> f64 {
        self.0[0]
    }

    pub fn most(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    pub fn p99(&self) -> f64 {
        self.0[(self.0.len() * 99).div_ceil(100) - 1]
    }
}

impl std::fmt::Display for Samples {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "median {:.1} ms, p99 {:.1} ms", self.median(), self.p99())
    }
}

/// The CPU seconds of a thread, by its directory under `/proc`.
pub fn thread_cpu(dir: impl AsRef<std::path::Path>) -> f64 {
    let stat = fs::read_to_string(dir.as_ref().join("schedstat")).unwrap_or_default();
    stat.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0.0) / 1e9
}

/// The CPU seconds of a process. Its living threads are counted exactly, and all its threads by ticks of 10 ms.
pub fn cpu(pid: i32) -> f64 {
    let living = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().map(|thread| thread_cpu(thread.path()));
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks = stat.rsplit(')').next().unwrap().split(' ').skip(12).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    living.sum::<f64>().max(ticks.sum::<f64>() / 100.0)
}

pub fn peak_megabytes(pid: i32) -> f64 {
    megabytes(pid, "status", "VmHWM:")
}

/// Without the pages of the program and its libraries, which all its processes share.
pub fn own_peak_megabytes(pid: i32) -> f64 {
    peak_megabytes(pid) - megabytes(pid, "status", "RssFile:")
}

pub fn own_megabytes(pid: i32) -> f64 {
    megabytes(pid, "status", "RssAnon:")
}

/// How much of a core these processes use together in ten seconds.
pub fn idle_percent(pids: &[i32]) -> f64 {
    let window = Duration::from_secs(10);
    // Idle threads end within ten seconds, and take their exact count with them.
    sleep(window + Duration::from_secs(1));
    let threads = || pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten());
    let cpu = || threads().map(|thread| thread_cpu(thread.path())).sum::<f64>();
    let before = cpu();
    sleep(window);
    (cpu() - before) / window.as_secs_f64() * 100.0
}

pub fn proportional_megabytes(pid: i32) -> f64 {
    megabytes(pid, "smaps_rollup", "Pss:")
}

fn megabytes(pid: i32, file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    text.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap().parse::<f64>().unwrap() * 1024e-6
}
