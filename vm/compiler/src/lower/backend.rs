//! Runs Cranelift, and reads the call sites back from what it emits.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{self as cl, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachExceptionHandler, FinalizedRelocTarget};
use serval_runtime::compiled::{Assembled, Metadata, Scope, layout};

use super::{Exits, Held, Homes, Liveness, Lowering, patches, point, word_type};
use crate::Refusal;
use crate::ir::{Flow, Graph, Type};
use crate::portable::Portable;
use crate::world::{Id, Symbol, World};

pub struct Backend {
    isa: OwnedTargetIsa,
    /// Kept for its buffers.
    context: Context,
}

impl Backend {
    pub fn new() -> Result<Backend, String> {
        let mut flags = settings::builder();
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        let choices = [
            ("opt_level", "none"),
            ("enable_verifier", verifies),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_table_access_spectre_mitigation", "false"),
        ];
        for (name, value) in choices {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        let isa =
            cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
        Ok(Backend { isa, context: Context::new() })
    }

    /// What the code needs of the processor.
    pub fn features(&self) -> String {
        self.isa.isa_flags().iter().map(|flag| format!("{flag} ")).collect()
    }

    /// They have the size that the largest method needed, which may be many megabytes.
    pub fn release_buffers(&mut self) {
        self.context = Context::new();
    }

    /// `parameters` is `None` for an entry into a loop, which takes the address of the interpreter's slots.
    pub fn lower(
        &mut self,
        graph: &Graph,
        world: &World,
        parameters: Option<&[Type]>,
        returns: Type,
    ) -> Result<Portable, Refusal> {
        let mut lower = |is_portable| self.emit(graph, world, (parameters, returns), is_portable);
        match lower(world.has_journal())? {
            code if code.patches.is_none() && world.has_journal() => lower(false),
            code => Ok(code),
        }
    }

    /// Code that was to be portable and has no patches is useless.
    fn emit(
        &mut self,
        graph: &Graph,
        world: &World,
        (parameters, returns): (Option<&[Type]>, Type),
        is_portable: bool,
    ) -> Result<Portable, Refusal> {
        self.context.clear();
        let function = &mut self.context.func;
        function.signature = java_signature(parameters.unwrap_or(&[Type::Long]).iter().copied(), returns);
        let area = function.create_sized_stack_slot(cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, 0, 3));
        let flow = Flow::new(graph);
        let mut lowering = Lowering {
            graph,
            flow: &flow,
            world,
            cursor: FuncCursor::new(function),
            liveness: Liveness::new(graph, &flow),
            values: vec![None; graph.nodes.len()],
            held: Held::default(),
            homes: Homes::new(area),
            arrivals: graph.blocks.iter().map(|_| vec![]).collect(),
            headers: Default::default(),
            exits: Exits::default(),
            fencing: vec![],
            helpers: Default::default(),
            symbols: Default::default(),
            signatures: Default::default(),
            metadata: Metadata::default(),
            is_osr: parameters.is_none(),
        };
        lowering.run();
        let Lowering { mut metadata, homes, mut exits, helpers, symbols, .. } = lowering;
        if exits.most_words >= layout::TRANSFER_WORDS || graph.scopes.len() > u16::MAX.into() {
            return Err(Refusal::TooLarge);
        }
        function.sized_stack_slots[area].size = homes.bytes();
        let scopes = graph.scopes.iter().map(|scope| Scope {
            method: 0,
            caller: scope.caller.map(point),
            keeper: scope.keeper.map(|class| exits.address(class.into())),
        });
        metadata.scopes = scopes.collect();
        let helpers: Vec<_> =
            helpers.iter().map(|(key, &it)| (function.dfg.ext_funcs[it].name.clone(), key.0)).collect();
        let planted = is_portable.then(|| patches::plant(function, &symbols));

        let failed = |error: cranelift_codegen::CompileError| Refusal::Backend(format!("{:?}", error.inner));
        let buffer = &self.context.compile(&*self.isa, &mut ControlPlane::default()).map_err(failed)?.buffer;
        let frame = buffer.frame_layout().ok_or_else(|| Refusal::Backend("no frame layout".into()))?;
        if frame.frame_to_fp_offset as usize > layout::LARGEST_FRAME {
            return Err(Refusal::TooLarge);
        }
        metadata.frame_bytes = frame.frame_to_fp_offset;
        metadata.homes_below = frame.frame_to_fp_offset - frame.stackslots[area].offset;
        let (planned, locations) = (std::mem::take(&mut metadata.sites), buffer.get_srclocs_sorted());
        for call in buffer.call_sites() {
            let location = locations.get(locations.partition_point(|location| location.end < call.ret_addr));
            let location = location.filter(|location| location.start < call.ret_addr);
            if let Some(mut site) = location.and_then(|location| planned.get(location.loc.bits() as usize)).cloned() {
                site.return_offset = call.ret_addr;
                if let [FinalizedMachExceptionHandler::Default(handler)] = call.exception_handlers {
                    site.handler_offset = *handler;
                }
                metadata.sites.push(site);
            }
        }
        let mut calls = vec![];
        for relocation in buffer.relocs() {
            let is_target =
                |name: &cl::ExternalName| relocation.target == FinalizedRelocTarget::ExternalName(name.clone());
            let helper = helpers.iter().find(|helper| is_target(&helper.0));
            calls.push((
                relocation.offset,
                helper.ok_or_else(|| Refusal::Backend("the processor is too old".into()))?.1,
            ));
        }
        let patches = planted
            .and_then(|planted| Some(patches::find(buffer.data(), &planted)?.into_iter().zip(planted).collect()));
        Ok(Portable {
            assembled: Assembled { bytes: buffer.data().to_vec(), calls, metadata },
            source_bytes: 0,
            patches,
            scopes: graph.scopes.iter().map(|scope| Symbol::Address(Id::Method(scope.method))).collect(),
            addresses: exits.addresses,
        })
    }
}

/// The signature of every compiled method: the method's address, then as many arguments as have registers.
pub(super) fn java_signature(parameters: impl Iterator<Item = Type>, returns: Type) -> cl::Signature {
    let mut signature = cl::Signature::new(CallConv::Tail);
    let words = parameters.take(layout::REGISTER_ARGUMENTS).map(word_type);
    signature.params.extend([types::I64].into_iter().chain(words).map(cl::AbiParam::new));
    signature.returns.extend((returns != Type::Void).then(|| cl::AbiParam::new(word_type(returns))));
    signature
}
