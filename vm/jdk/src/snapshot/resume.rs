//! Starting from a snapshot.

use serval_runtime::{KnownField, KnownMethod, Obj, Result, Thread, vm};

use super::{ADDING_PROPERTIES, AFRESH, MODULE_PROPERTY, Snapshot, journal, values_of};
use crate::boot::{self, SYSTEM};
use crate::{settings, threads};

const MODULE_SYSTEM_IS_READY: i32 = 2;

impl Snapshot<'_> {
    /// Stands in for [`boot::start_afresh`].
    pub(crate) fn resume(self, thread: &Thread) -> Result<bool> {
        static JAVA_HOME: KnownMethod =
            KnownMethod::new("jdk/internal/util/StaticProperty", "javaHome", "()Ljava/lang/String;");
        static BOOT_HOME: KnownField<Option<Obj>> = KnownField::new("jdk/internal/loader/BootLoader", "JAVA_HOME");
        static SET_LEVEL: KnownMethod = KnownMethod::new("jdk/internal/misc/VM", "initLevel", "(I)V");
        // SAFETY: the file's seal names this build and this JDK.
        let root = unsafe { self.graph.restore(thread) }?;
        let part = |index| root.element::<Option<Obj>>(index).expect("the root has two parts");
        threads::adopt_main_thread(thread, &part(0));
        boot::initialize(thread, AFRESH.first)?;
        journal::replay(thread, self.journal, &part(1))?;
        boot::first_phase(thread)?;
        BOOT_HOME.set_static(JAVA_HOME.call(thread, &[])?.object());
        boot::initialize(thread, AFRESH.last)?;
        Ok(self.apply_module_options(thread)?
            && SET_LEVEL.call(thread, &[MODULE_SYSTEM_IS_READY.into()]).map(|_| true)?)
    }

    /// Does with them what the second phase would, which includes hiding their properties.
    fn apply_module_options(&self, thread: &Thread) -> Result<bool> {
        const BOOTSTRAP: &str = "jdk/internal/module/ModuleBootstrap";
        static REMOVE: KnownMethod =
            KnownMethod::new(BOOTSTRAP, "getAndRemoveProperty", "(Ljava/lang/String;)Ljava/lang/String;");
        static READS: KnownMethod = KnownMethod::new(BOOTSTRAP, "addExtraReads", "(Ljava/lang/ModuleLayer;)V");
        static OPENS: KnownMethod =
            KnownMethod::new(BOOTSTRAP, "addExtraExportsAndOpens", "(Ljava/lang/ModuleLayer;)Z");
        static LAYER: KnownField<Option<Obj>> = KnownField::new(SYSTEM, "bootLayer");
        static REPORT: KnownMethod =
            KnownMethod::new(SYSTEM, "logInitException", "(ZZLjava/lang/String;Ljava/lang/Throwable;)V");
        let properties = &settings().properties;
        if ADDING_PROPERTIES.iter().flat_map(|prefix| values_of(properties, prefix)).count() == self.opens.len() {
            for (key, _) in properties.iter().filter(|(key, _)| key.starts_with(MODULE_PROPERTY)) {
                REMOVE.call(thread, &[thread.new_string(key)?.into()])?;
            }
            return Ok(true);
        }
        let apply = |step: &KnownMethod| step.call(thread, &[LAYER.get_static().into()]);
        let Err(thrown) = apply(&READS).and_then(|_| apply(&OPENS)) else { return Ok(true) };
        let message = thread.new_string("Error occurred during initialization of boot layer")?;
        REPORT.call(thread, &[false.into(), vm().config.verbose_class.into(), message.into(), thrown.0.into()])?;
        Ok(false)
    }
}
