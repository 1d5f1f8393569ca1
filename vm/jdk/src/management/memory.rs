//! The beans of memory pools and collectors. Their names are those of HotSpot's serial collector, whose design this heap
//! shares, because monitoring tools tell young from old by name.

use std::sync::OnceLock;
use std::time::Instant;

use serval_heap::{CollectionKind, Collections, SpaceUsage, Usage};
use serval_runtime::memory::history::{HISTORY, Reading, Record};
use serval_runtime::native::{self, Native};
use serval_runtime::{Class, Global, Kind, KnownField, Loader, Obj, Result, Thread, Value, classes, vm};

use crate::builtins::constant;

/// In the order of [`Reading::spaces`].
const POOLS: [&str; 5] = ["Eden Space", "Survivor Space", "Tenured Gen", "Metaspace", "CodeCache"];
const OLD: usize = 2;
const METADATA: usize = 3;
const CODE: usize = 4;

pub struct Manager {
    pub name: &'static str,
    pub collects: Option<CollectionKind>,
    pub pools: &'static [usize],
}

static MANAGERS: [Manager; 4] = [
    Manager { name: "Copy", collects: Some(CollectionKind::Minor), pools: &[0, 1] },
    Manager { name: "MarkSweepCompact", collects: Some(CollectionKind::Full), pools: &[0, 1, OLD] },
    Manager { name: "Metaspace Manager", collects: None, pools: &[METADATA] },
    Manager { name: "CodeCacheManager", collects: None, pools: &[CODE] },
];

const POOL: &str = "sun/management/MemoryPoolImpl";
const MANAGER: &str = "sun/management/MemoryManagerImpl";
pub const EXTENDED_COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";

pub fn builtin(class: &str, name: &str) -> Option<Native> {
    Some(match (class, name) {
        ("MemoryImpl", "getMemoryPools0") => {
            native::builtin(|thread: &Thread| pool_beans(thread, &[0, 1, OLD, METADATA, CODE]))
        }
        ("MemoryImpl", "getMemoryManagers0") => native::builtin(|thread: &Thread| manager_beans(thread, |_| true)),
        ("MemoryImpl", "getMemoryUsage0") => native::builtin(total_usage),
        ("MemoryManagerImpl", "getMemoryPools0") => {
            native::builtin(|thread: &Thread, this: Obj| pool_beans(thread, Manager::of(&this).pools))
        }
        ("MemoryPoolImpl", "getMemoryManagers0") => native::builtin(|thread: &Thread, this: Obj| {
            manager_beans(thread, |manager| manager.pools.contains(&pool_of(&this)))
        }),
        ("MemoryPoolImpl", "getUsage0") => pool_usage(|pool| Some(Reading::now().spaces[pool])),
        ("MemoryPoolImpl", "getPeakUsage0") => pool_usage(|pool| {
            let now = Reading::now();
            let mut history = HISTORY.lock();
            history.raise_peaks(&now);
            Some(history.peaks[pool])
        }),
        ("MemoryPoolImpl", "getCollectionUsage0") => pool_usage(usage_after_collection),
        ("MemoryPoolImpl", "resetPeakUsage0") => native::builtin(|_: &Thread, this: Obj| {
            let pool = pool_of(&this);
            HISTORY.lock().peaks[pool] = Reading::now().spaces[pool];
            Ok(())
        }),
        ("GarbageCollectorImpl", "getCollectionCount") => {
            native::builtin(|_: &Thread, this: Obj| Ok(Manager::of(&this).totals(&vm().heap.usage()).count as i64))
        }
        ("GarbageCollectorImpl", "getCollectionTime") => native::builtin(|_: &Thread, this: Obj| {
            Ok(Manager::of(&this).totals(&vm().heap.usage()).time.as_millis() as i64)
        }),
        ("GcInfoBuilder", "getNumGcExtAttributes") => constant(1),
        ("GcInfoBuilder", "fillGcAttributeInfo") => native::builtin(describe_extra_attribute),
        ("GcInfoBuilder", "getLastGcInfo0") => native::builtin(|thread: &Thread, builder: Obj, collector: Obj| {
            Manager::of(&collector).last_record().map(|record| new_info(thread, builder, &record)).transpose()
        }),
        _ => return None,
    })
}

impl Manager {
    pub fn of(bean: &Obj) -> &'static Manager {
        static NAME: KnownField<Option<Obj>> = KnownField::new(MANAGER, "name");
        let name = NAME.get(bean).map(|name| name.text());
        MANAGERS.iter().find(|manager| Some(manager.name) == name.as_deref()).expect("only the VM makes these beans")
    }

    pub fn collecting(kind: CollectionKind) -> &'static Manager {
        &MANAGERS[usize::from(kind == CollectionKind::Full)]
    }

    fn totals(&self, usage: &Usage) -> Collections {
        if self.collects == Some(CollectionKind::Minor) { usage.minor } else { usage.full }
    }

    fn last_record(&self) -> Option<Record> {
        let history = HISTORY.lock();
        if self.collects? == CollectionKind::Minor { history.last_minor.clone() } else { history.last_full.clone() }
    }

    fn new_bean(&self, thread: &Thread) -> Result<Obj> {
        // A run-time image may lack the module `jdk.management`.
        let class = match self.collects {
            Some(_) => Loader::bootstrap().load(thread, EXTENDED_COLLECTOR.as_bytes())?,
            None => Some(Class::boot(MANAGER)),
        };
        let class = class.unwrap_or_else(|| Class::boot("sun/management/GarbageCollectorImpl"));
        thread.construct(class, "(Ljava/lang/String;)V", &[thread.new_string(self.name)?.into()])
    }
}

pub fn pool_of(bean: &Obj) -> usize {
    static NAME: KnownField<Option<Obj>> = KnownField::new(POOL, "name");
    let name = NAME.get(bean).map(|name| name.text());
    POOLS.iter().position(|pool| Some(*pool) == name.as_deref()).expect("only the VM makes these beans")
}

fn pool_beans(thread: &Thread, pools: &[usize]) -> Result<Obj> {
    static BEANS: [OnceLock<Global>; 5] = [const { OnceLock::new() }; 5];
    thread.new_array_of(Class::boot("java/lang/management/MemoryPoolMXBean"), pools, |&pool| {
        once(&BEANS[pool], || {
            let threshold = |is_supported: bool| Value::Long(if is_supported { 0 } else { -1 });
            let (name, is_heap) = (thread.new_string(POOLS[pool])?, pool <= OLD);
            let arguments = [name.into(), is_heap.into(), threshold(pool >= OLD), threshold(is_heap)];
            thread.construct(Class::boot(POOL), "(Ljava/lang/String;ZJJ)V", &arguments)
        })
    })
}

fn manager_beans(thread: &Thread, is_wanted: impl Fn(&Manager) -> bool) -> Result<Obj> {
    static BEANS: [OnceLock<Global>; 4] = [const { OnceLock::new() }; 4];
    let wanted: Vec<_> = MANAGERS.iter().zip(&BEANS).filter(|(manager, _)| is_wanted(manager)).collect();
    let class = Class::boot("java/lang/management/MemoryManagerMXBean");
    thread.new_array_of(class, wanted, |(manager, bean)| once(bean, || manager.new_bean(thread)))
}

/// `make` runs Java code, so it must not run under the cell's lock.
fn once(cell: &OnceLock<Global>, make: impl FnOnce() -> Result<Obj>) -> Result<Obj> {
    match cell.get() {
        Some(bean) => Ok(bean.get()),
        None => make().map(|bean| cell.get_or_init(|| Global::new(&bean)).get()),
    }
}

fn pool_usage(find: fn(usize) -> Option<SpaceUsage>) -> Native {
    native::builtin(move |thread: &Thread, this: Obj| {
        let pool = pool_of(&this);
        find(pool).map(|space| new_pool_usage(thread, pool, space)).transpose()
    })
}

fn usage_after_collection(pool: usize) -> Option<SpaceUsage> {
    let records = MANAGERS.iter().filter(|manager| manager.pools.contains(&pool)).filter_map(Manager::last_record);
    let untouched = || SpaceUsage { used: 0, ..Reading::now().spaces[pool] };
    let last = records.max_by_key(|record| record.ended);
    (pool <= OLD).then(|| last.map_or_else(untouched, |record| record.after.spaces[pool]))
}

fn total_usage(thread: &Thread, _: Obj, is_heap: bool) -> Result<Obj> {
    let Reading { heap: Usage { used, committed, max, .. }, spaces: [.., metadata, code] } = Reading::now();
    match is_heap {
        true => new_usage(thread, vm().config.heap.initial_bytes.unwrap_or(0), SpaceUsage { used, committed, max }),
        false => {
            let (used, committed) = (metadata.used + code.used, metadata.committed + code.committed);
            new_usage(thread, 0, SpaceUsage { used, committed, max: metadata.max.saturating_add(code.max) })
        }
    }
}

/// The spaces share the heap's limit. Only the old one reports it, so that the pools' limits add up.
pub fn new_pool_usage(thread: &Thread, pool: usize, space: SpaceUsage) -> Result<Obj> {
    new_usage(thread, 0, SpaceUsage { max: if pool < OLD { usize::MAX } else { space.max }, ..space })
}

/// A `MemoryUsage`, in which `usize::MAX` becomes -1, for no limit.
fn new_usage(thread: &Thread, initial: usize, space: SpaceUsage) -> Result<Obj> {
    let sizes = [initial, space.used, space.committed, space.max.max(space.committed)];
    let class = Class::boot("java/lang/management/MemoryUsage");
    thread.construct(class, "(JJJJ)V", &sizes.map(|bytes| Value::Long(bytes as i64)))
}

const COLLECTOR_THREADS: Value = Value::Int(1);

fn describe_extra_attribute(
    thread: &Thread,
    _builder: Obj,
    _collector: Obj,
    _count: i32,
    names: Obj,
    types: Obj,
    descriptions: Obj,
) -> Result<()> {
    names.set_element(0, Some(thread.new_string("GcThreadCount")?));
    types.set_element(0, u16::from(b'I'));
    descriptions.set_element(0, Some(thread.new_string("Number of GC threads")?));
    Ok(())
}

/// A `GcInfo`.
pub fn new_info(thread: &Thread, builder: Obj, record: &Record) -> Result<Obj> {
    let millis = |instant: Instant| Value::Long((instant - vm().started).as_millis() as i64);
    let usages = |reading: &Reading| {
        let spaces = reading.spaces.into_iter().enumerate();
        let class = Class::boot("java/lang/management/MemoryUsage");
        thread.new_array_of(class, spaces, |(pool, space)| new_pool_usage(thread, pool, space))
    };
    let arguments = [
        builder.into(),
        Value::Long(Manager::collecting(record.kind).totals(&record.after.heap).count as i64),
        millis(record.began),
        millis(record.ended),
        usages(&record.before)?.into(),
        usages(&record.after)?.into(),
        thread
            .new_array_of(classes::OBJECT.get(), [COLLECTOR_THREADS], |count| thread.box_value(Kind::Int, count))?
            .into(),
    ];
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    thread.construct(Class::boot("com/sun/management/GcInfo"), descriptor, &arguments)
}
