//! Notifications of collections and of crossed memory thresholds. A thread, started for the first listener or threshold,
//! sends them after each collection.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serval_heap::{CollectionKind, SpaceUsage};
use serval_runtime::memory::history::{self, Record};
use serval_runtime::native::{self, Native};
use serval_runtime::{Global, KnownField, KnownMethod, Obj, Result, Thread, Value};

use super::memory::{self, EXTENDED_COLLECTOR, Manager};
use crate::builtins::constant;

const POOL: &str = "sun/management/MemoryPoolImpl";
const SENSOR: &str = "sun/management/Sensor";

/// The beans of the pools that have had a threshold, and of the collectors that have had a listener.
static WATCHED: Mutex<Vec<Global>> = Mutex::new(Vec::new());

pub fn builtin(name: &str) -> Option<Native> {
    Some(match name {
        "setNotificationEnabled" | "setPoolUsageSensor" | "setPoolCollectionSensor" => native::builtin(watch),
        // Thresholds and sensors are read from the bean when they are needed.
        "setUsageThreshold0" | "setCollectionThreshold0" => constant(()),
        _ => return None,
    })
}

fn watch(thread: &Thread, bean: Obj) -> Result<()> {
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    let mut watched = WATCHED.lock();
    if !watched.iter().any(|known| known.get().is(&bean)) {
        watched.push(Global::new(&bean));
    }
    drop(watched);
    if IS_STARTED.swap(true, Relaxed) {
        return Ok(());
    }
    let mut records = history::subscribe();
    let serve = move |thread: &Thread| {
        loop {
            let waiting = &mut records;
            let Ok(record) = thread.outside(move || waiting.recv()) else { return };
            let beans: Vec<Obj> = WATCHED.lock().iter().map(Global::get).collect();
            for thrown in beans.iter().filter_map(|bean| notify(thread, bean, &record).err()) {
                eprintln!("warning: {thrown} occurred sending a memory notification");
            }
        }
    };
    crate::threads::start_service(thread, "Notification Thread", serve)
        .inspect_err(|_| IS_STARTED.store(false, Relaxed))
}

fn notify(thread: &Thread, bean: &Obj, record: &Record) -> Result<()> {
    let collector = Manager::collecting(record.kind);
    if bean.class().name == POOL {
        check_thresholds(thread, bean, record, collector)
    } else if Manager::of(bean).collects == collector.collects {
        announce(thread, bean, record, collector)
    } else {
        Ok(())
    }
}

fn announce(thread: &Thread, bean: &Obj, record: &Record, collector: &Manager) -> Result<()> {
    static BUILDER: KnownMethod =
        KnownMethod::new(EXTENDED_COLLECTOR, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;");
    static SEND: KnownMethod = KnownMethod::new(
        EXTENDED_COLLECTOR,
        "createGCNotification",
        "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V",
    );
    let builder = BUILDER.call(thread, &[bean.into()])?.object().ok_or_else(|| thread.null_pointer())?;
    let action = if record.kind == CollectionKind::Minor { "end of minor GC" } else { "end of major GC" };
    let time = (SystemTime::now() - record.ended.elapsed()).duration_since(UNIX_EPOCH).unwrap_or_default();
    let text = |text| thread.new_string(text).map(Value::from);
    let info = memory::new_info(thread, builder, record)?.into();
    let millis = Value::Long(time.as_millis() as i64);
    SEND.call(thread, &[bean.into(), millis, text(collector.name)?, text(action)?, text(&record.cause)?, info])
        .map(drop)
}

fn check_thresholds(thread: &Thread, bean: &Obj, record: &Record, collector: &Manager) -> Result<()> {
    static USAGE: Gauge = Gauge::new("usageThreshold", "usageSensor");
    static AFTER_COLLECTION: Gauge = Gauge::new("collectionThreshold", "gcSensor");
    let pool = memory::pool_of(bean);
    let (before, after) = (record.before.spaces[pool], record.after.spaces[pool]);
    USAGE.read(thread, bean, before, false)?;
    USAGE.read(thread, bean, after, false)?;
    if collector.pools.contains(&pool) { AFTER_COLLECTION.read(thread, bean, after, true) } else { Ok(()) }
}

/// The fields of a pool's bean for one kind of threshold.
struct Gauge {
    threshold: KnownField<i64>,
    sensor: KnownField<Option<Obj>>,
}

impl Gauge {
    const fn new(threshold: &'static str, sensor: &'static str) -> Self {
        Self { threshold: KnownField::new(POOL, threshold), sensor: KnownField::new(POOL, sensor) }
    }

    /// Unless it `repeats`, a sensor fires only on the way up through its threshold.
    fn read(&self, thread: &Thread, bean: &Obj, space: SpaceUsage, repeats: bool) -> Result<()> {
        static IS_ON: KnownField<bool> = KnownField::new(SENSOR, "on");
        static TRIGGER: KnownMethod = KnownMethod::new(SENSOR, "trigger", "(ILjava/lang/management/MemoryUsage;)V");
        static CLEAR: KnownMethod = KnownMethod::new(SENSOR, "clear", "()V");
        let Some(sensor) = self.sensor.get(bean) else { return Ok(()) };
        let is_exceeded = (1..=space.used as i64).contains(&self.threshold.get(bean));
        if is_exceeded && (repeats || !IS_ON.get(&sensor)) {
            let usage = memory::new_pool_usage(thread, memory::pool_of(bean), space)?;
            TRIGGER.call(thread, &[sensor.into(), Value::Int(1), usage.into()])?;
        } else if !is_exceeded {
            CLEAR.call(thread, &[sensor.into()])?;
        }
        Ok(())
    }
}
