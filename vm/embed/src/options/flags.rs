//! The `-XX:` flags: Serval's own, those of HotSpot that it honours, and those that it can do without.

use serval_runtime::CompileMode;

use super::settings::{Settings, parse_size};

/// These tune HotSpot's collectors and compilers, and change nothing that a program can rely on.
const TUNING: &str = "UseSerialGC UseParallelGC UseParallelOldGC UseG1GC UseZGC UseShenandoahGC UseConcMarkSweepGC \
    UseParNewGC ParallelGCThreads ConcGCThreads ParallelRefProcEnabled MaxGCPauseMillis GCTimeRatio NewRatio SurvivorRatio \
    TargetSurvivorRatio InitialTenuringThreshold NewSize MinHeapSize MinHeapFreeRatio MaxHeapFreeRatio UseTLAB \
    InitialRAMPercentage InitiatingHeapOccupancyPercent AdaptiveSizePolicyWeight UseAdaptiveSizePolicy \
    UseGCOverheadLimit ExplicitGCInvokesConcurrent SoftRefLRUPolicyMSPerMB ScavengeBeforeFullGC UseStringDeduplication \
    AlwaysPreTouch UseLargePages UseTransparentHugePages UseNUMA UseCompressedOops UseCompressedClassPointers \
    MetaspaceSize CompressedClassSpaceSize ClassUnloading ReservedCodeCacheSize InitialCodeCacheSize UseCodeCacheFlushing \
    TieredCompilation TieredStopAtLevel CICompilerCount CompileThreshold CompileCommand BackgroundCompilation \
    MaxInlineLevel MaxInlineSize FreqInlineSize DoEscapeAnalysis OptimizeStringConcat UseBiasedLocking \
    OmitStackTraceInFastThrow StringTableSize UsePerfData PerfDisableSharedMem SharedArchiveFile UseSharedSpaces \
    DisableAttachMechanism UnlockDiagnosticVMOptions UnlockExperimentalVMOptions CreateCoredumpOnCrash";

/// These ask for something that Serval does not do, and a program still runs correctly without.
const UNAVAILABLE: &str = "CrashOnOutOfMemoryError \
    OnOutOfMemoryError OnError ErrorFile MaxJavaStackTraceDepth PrintGCDateStamps \
    PrintGCTimeStamps PrintCommandLineFlags PrintFlagsFinal NativeMemoryTracking FlightRecorder StartFlightRecording";

impl Settings {
    /// `flag` is `+Name`, `-Name` or `Name=value`.
    pub(super) fn apply_flag(&mut self, flag: &str) -> Result<(), String> {
        let option = format!("-XX:{flag}");
        let switch = flag.strip_prefix(['+', '-']).map(|name| (name, flag.starts_with('+')));
        let (name, value) =
            flag.trim_start_matches(['+', '-']).split_once('=').unwrap_or((switch.map_or(flag, |(name, _)| name), ""));
        let invalid = |wanted: &str| format!("Improperly specified VM option '{flag}' (expected {wanted})");
        let size = || parse_size(value).ok_or_else(|| invalid("a size such as 512m"));
        let percentage = || {
            let share = value.parse::<f64>().ok().filter(|share| *share > 0.0 && *share <= 100.0);
            share.ok_or_else(|| invalid("a percentage"))
        };
        let is_on = || switch.map(|(_, is_on)| is_on).ok_or_else(|| invalid(&format!("+{name} or -{name}")));
        let is_listed = |list: &str| list.split_whitespace().any(|listed| listed == name);
        let config = &mut self.config;
        match name {
            "StressGC" => config.heap.stress = is_on()?,
            "CompileEarly" => config.compile = if is_on()? { CompileMode::Early } else { CompileMode::WhenHot },
            "CodeStore" => config.code_store = Some(value.into()),
            "PrintCompilation" => config.print_compilation = is_on()?,
            "PerfMap" => config.perf_map = is_on()?,
            "PrintGC" | "PrintGCDetails" => config.verbose_gc = is_on()?,
            "ExitOnOutOfMemoryError" => config.exit_on_out_of_memory = is_on()?,
            "HeapDumpOnOutOfMemoryError" => config.dump_on_out_of_memory = is_on()?,
            "HeapDumpPath" => config.heap_dump_path = value.into(),
            "DisableExplicitGC" => config.explicit_collections = !is_on()?,
            "ActiveProcessorCount" => {
                config.processors = Some(value.parse().map_err(|_| invalid("a positive number"))?)
            }
            "IgnoreUnrecognizedVMOptions" => self.ignores_unknown_flags = is_on()?,
            "MaxHeapSize" => self.apply_size("-Xmx", value, &option)?,
            "InitialHeapSize" => self.apply_size("-Xms", value, &option)?,
            "MaxNewSize" => self.apply_size("-Xmn", value, &option)?,
            "ThreadStackSize" => self.apply_size("-Xss", &size()?.saturating_mul(1024).to_string(), &option)?,
            "MaxMetaspaceSize" => config.max_metadata_bytes = Some(size()?),
            "MaxTenuringThreshold" => {
                let age = value.parse().ok().filter(|age| *age <= 16).ok_or_else(|| invalid("0 to 16"))?;
                config.heap.tenuring_threshold = u8::min(age, 15);
            }
            "MaxRAMPercentage" => config.memory_shares.usual = Some(percentage()?),
            "MinRAMPercentage" => config.memory_shares.on_small_machine = Some(percentage()?),
            "MaxDirectMemorySize" => self.set("sun.nio.MaxDirectMemorySize", &size()?.to_string()),
            "AutoBoxCacheMax" => self.set("java.lang.Integer.IntegerCache.high", &size()?.to_string()),
            "PermSize" | "MaxPermSize" => self.ignore(name, "use -XX:MaxMetaspaceSize to limit the memory of classes"),
            "UseContainerSupport" | "ShowCodeDetailsInExceptionMessages" | "CompactStrings" => {
                if !is_on()? {
                    self.ignore(&option, "this is always on");
                }
            }
            _ if is_listed(TUNING) || name.starts_with("G1") || name.starts_with("CMS") => {}
            _ if is_listed(UNAVAILABLE) => {
                if !flag.starts_with('-') {
                    self.ignore(&option, "Serval has no such feature");
                }
            }
            _ => self.unknown_flags.push(flag.trim_start_matches(['+', '-']).into()),
        }
        Ok(())
    }
}
