//! Puts an app's descriptors, annotations and initializers together (Servlet 6.1, section 8.2).

use std::collections::HashSet;

use crate::descriptor::{self, Layer, Part, merge};
use crate::files::{FRAGMENT, Library, TOMCAT_WEB_XML, Unpacked, WEB_XML, is_jsp};
use crate::index::{Hierarchy, Index};
use crate::jar_filter::JarFilters;
use crate::model::*;
use crate::problem::{Place, Problems};
use crate::{Reader, Request, annotations, context_xml, javax, tag_libraries, validate};

/// WARs that can also run by themselves bring this initializer. It would replace the container's WebSocket support.
const TOMCAT_WEBSOCKET: &str = "org.apache.tomcat.websocket.server.WsSci";

pub(crate) fn assemble<'a>(
    reader: &'a Reader,
    request: &Request,
    unpacked: &'a Unpacked,
    index: &Index<'a>,
    problems: &Problems,
) -> WebApp {
    let read = |file, bytes: &Option<Vec<u8>>| {
        descriptor::read(file, bytes.as_ref()?, "web-app", request.properties, problems)
    };
    let main = read(WEB_XML, &unpacked.web_xml).unwrap_or_else(|| Part::empty(WEB_XML));
    let own = &unpacked.libraries[0];
    let jar_filters = JarFilters::of(unpacked.context_xml.as_deref(), request.properties);
    let (pluggable, skipped): (Vec<&Library>, Vec<&Library>) = (unpacked.libraries.iter())
        .partition(|library| std::ptr::eq(*library, own) || jar_filters.pluggability.admits(library.file_name()));
    let (fragments, is_ordered) = ordered_fragments(&main, &pluggable, request, problems);
    let jars: Vec<&Library> = fragments.iter().map(|(jar, _)| *jar).collect();
    // What an absolute ordering leaves out is not scanned at all.
    let scanned: Vec<&Library> = [own].into_iter().filter(|own| !own.is_jar).chain(jars.iter().copied()).collect();
    let namespace = namespace(&main, &scanned, own, index);

    let mut merged = main;
    if !merged.descriptor.metadata_complete {
        let annotated = |part: Part, library: &Library| {
            let layer = if library.is_jar { Layer::JarAnnotations } else { Layer::OwnAnnotations };
            match part.descriptor.metadata_complete {
                true => part,
                false => merge(part, annotations::read(library, namespace, problems), layer, problems),
            }
        };
        if !own.is_jar {
            merged = annotated(merged, own);
        }
        let mut parts: Vec<Part> = Vec::new();
        for (jar, part) in fragments {
            // A jar app's own fragment settles conflicts, as web.xml does in a WAR.
            match std::ptr::eq(jar, own) {
                true => merged = annotated(part, jar),
                false => parts.push(annotated(part, jar)),
            }
        }
        merged = merge(merged, parts, Layer::Fragments, problems);
        merged.descriptor.metadata_complete &= !own.is_jar;
    }
    // Tomcat's own descriptor gives way to all the others, and counts even beside a complete one.
    if let Some(mut defaults) = read(TOMCAT_WEB_XML, &unpacked.tomcat_web_xml) {
        if !merged.descriptor.welcome_files.is_empty() {
            defaults.descriptor.welcome_files.clear();
        }
        merged = merge(merged, vec![defaults], Layer::Fragments, problems);
    }
    let read_context = |bytes: &Vec<u8>| {
        context_xml::read(bytes, &mut merged.descriptor, request.overrides, request.properties, problems)
    };
    let context = unpacked.context_xml.as_ref().and_then(read_context).unwrap_or_default();
    request.overrides.apply(&mut merged.descriptor, request.properties);
    if namespace == Namespace::Javax {
        javax::descriptor(&mut merged.descriptor);
    }

    // The jar filter keeps a jar's initializers from running only where there is an order, as on Tomcat.
    let unscanned = if is_ordered { &[][..] } else { &skipped };
    let (initializers, websocket_classes) = discover(&reader.common, &scanned, unscanned, index, namespace);
    validate::classes(&unpacked.libraries, problems);
    validate::unused_annotations(&scanned, namespace, problems);
    validate::mappings(&mut merged, problems);
    validate::empty_patterns(&merged, problems);
    validate::components(&merged, index, reader.container_classes, problems);

    let excluded = pluggable.iter().copied().filter(|library| !jars.iter().any(|jar| std::ptr::eq(*jar, *library)));
    let jar_roots = jars.iter().copied().chain(excluded).filter_map(|library| library.resources.clone());
    let tag_libraries =
        unpacked.libraries.iter().chain(&reader.common).flat_map(|library| {
            library.contents.tag_libraries.iter().map(|entry| (library.path.clone(), entry.clone()))
        });
    WebApp {
        document_roots: [unpacked.root.clone()].into_iter().chain(jar_roots).collect(),
        class_path: unpacked.libraries.iter().map(|library| library.path.clone()).collect(),
        signed_originals: Default::default(),
        source_roots: request.parts.map_or_else(Vec::new, |parts| parts.sources.clone()),
        namespace,
        has_jsp: has_jsp(unpacked, &merged.descriptor),
        has_tag_listeners: tag_libraries::may_have_listeners(
            unpacked,
            &reader.common,
            &merged.descriptor.jsp,
            &jar_filters.tag_libraries,
        ),
        descriptor: merged.descriptor,
        context,
        ordered_libs: is_ordered.then(|| jars.iter().map(|jar| jar.file_name().to_owned()).collect()),
        initializers,
        websocket_classes,
        tag_libraries: tag_libraries.collect(),
    }
}

/// The jars that take part, in order, each with its fragment; and whether any descriptor asked for an order.
fn ordered_fragments<'a>(
    main: &Part,
    libraries: &[&'a Library],
    request: &Request,
    problems: &Problems,
) -> (Vec<(&'a Library, Part)>, bool) {
    let read = |jar: &'a Library| {
        let (file, faults) = (jar.label_of(FRAGMENT), Problems::default());
        let bytes = jar.contents.fragment.as_ref();
        let part = bytes.and_then(|bytes| descriptor::read(&file, bytes, "web-fragment", request.properties, &faults));
        Some((jar, part.unwrap_or_else(|| Part::empty(&jar.label)), faults))
    };
    let mut fragments: Vec<_> = libraries.iter().copied().filter(|library| library.is_jar).map(read).collect();
    let orderings: Vec<_> = fragments.iter().flatten().map(|(_, part, _)| &part.ordering).collect();
    let is_ordered = main.absolute_ordering.is_some() || orderings.iter().any(|ordering| ordering.is_constrained());
    let order = descriptor::order(main.absolute_ordering.as_deref(), &orderings).unwrap_or_else(|(at, message)| {
        fragments[at].iter().for_each(|(_, part, _)| problems.add(Place::file(&part.file).fatal(&message)));
        (0..fragments.len()).collect()
    });
    let keep = |(jar, part, faults)| {
        // The faults of a fragment that is not merged do not matter.
        if !main.descriptor.metadata_complete {
            problems.absorb(faults);
        }
        (jar, part)
    };
    (order.into_iter().filter_map(|at| fragments[at].take()).map(keep).collect(), is_ordered)
}

/// Many libraries support both packages, so the evidence is weighed from the most telling to the least.
fn namespace<'a>(main: &Part, scanned: &[&'a Library], own: &Library, index: &Index<'a>) -> Namespace {
    let descriptor = &main.descriptor;
    let servlets = descriptor.servlets.iter().filter_map(|servlet| servlet.class.as_ref());
    let filters = descriptor.filters.iter().filter_map(|filter| filter.class.as_ref());
    let declared: Vec<_> =
        servlets.chain(filters).chain(&descriptor.listeners).filter_map(|it| index.get(it)).collect();
    let declares = |package: &str| {
        declared.iter().any(|(class, _)| index.has_supertype(&class.name, |name| name.starts_with(package)))
    };
    let any = |test: fn(&Library) -> bool| scanned.iter().any(|library| test(library));
    let annotates = |namespace| {
        let classes = scanned.iter().flat_map(|library| &library.contents.classes);
        classes.flat_map(|class| &class.web_annotations).any(|annotation| annotation.namespace == namespace)
    };
    let evidence = [
        (declares("jakarta.servlet."), declares("javax.servlet.")),
        (own.contents.uses_jakarta, own.contents.uses_javax),
        (any(|it| !it.contents.jakarta_initializers.is_empty()), any(|it| !it.contents.javax_initializers.is_empty())),
        (annotates(Namespace::Jakarta), annotates(Namespace::Javax)),
        (any(|it| it.contents.uses_jakarta), any(|it| it.contents.uses_javax) && descriptor.version.major < 5),
        // An app of pages alone.
        (any(|it| it.contents.uses_jakarta), descriptor.version.major < 5),
    ];
    match evidence.into_iter().find(|(jakarta, javax)| jakarta != javax) {
        Some((_, true)) => Namespace::Javax,
        _ => Namespace::Jakarta,
    }
}

/// The initializers with the classes that they handle, and the classes for the WebSocket container.
fn discover<'a>(
    common: &'a [Library],
    scanned: &[&'a Library],
    unscanned: &[&'a Library],
    index: &Index<'a>,
    namespace: Namespace,
) -> (Vec<Initializer>, Vec<String>) {
    let hierarchy = index.hierarchy();
    let shared: Vec<_> = common.iter().flat_map(|library| library.contents.initializers(Namespace::Jakarta)).collect();
    let own = scanned.iter().chain(unscanned).flat_map(|library| library.contents.initializers(namespace));
    let names = shared.iter().copied().chain(own);
    // As on Tomcat, an initializer also hears of the classes in `lib/`. Those are not translated.
    let searched = common.iter().filter(|_| namespace == Namespace::Jakarta).chain(scanned.iter().copied());
    let scanned: &[&Library] = &searched.collect::<Vec<_>>();
    let mut seen = HashSet::new();
    let initializers = names.filter(|name| *name != TOMCAT_WEBSOCKET && seen.insert(*name)).map(|name| {
        let annotations = index.get(name).into_iter().flat_map(|(class, _)| &class.web_annotations);
        let types = annotations.filter(|it| it.simple_name == "HandlesTypes").map(|it| it.all("value")).next();
        let handled_classes = types.map(|types| matching(types, scanned, index, &hierarchy)).unwrap_or_default();
        Initializer { class: name.clone(), is_shared: shared.contains(&name), handled_classes }
    });
    let package = if namespace == Namespace::Javax { "javax" } else { "jakarta" };
    let websocket_types = ["server.ServerEndpoint", "server.ServerApplicationConfig", "Endpoint"]
        .map(|name| format!("{package}.websocket.{name}"));
    (initializers.collect(), matching(&websocket_types, scanned, index, &hierarchy))
}

/// The scanned classes that extend, implement or are annotated with one of `types`.
fn matching<'a>(types: &[String], scanned: &[&'a Library], index: &Index<'a>, hierarchy: &Hierarchy) -> Vec<String> {
    let descendants = hierarchy.descendants(types);
    let classes = scanned.iter().flat_map(|library| library.contents.classes.iter());
    let classes = classes.filter(|class| {
        (descendants.contains(class.name.as_str())
            || class.annotations.iter().any(|it| types.iter().any(|wanted| wanted == it)))
            && index.get(&class.name).is_some_and(|(visible, _)| std::ptr::eq(visible, *class))
    });
    classes.map(|class| class.name.clone()).collect()
}

fn has_jsp(unpacked: &Unpacked, descriptor: &Descriptor) -> bool {
    let files = walkdir::WalkDir::new(&unpacked.root).into_iter().flatten();
    descriptor.servlets.iter().any(|servlet| servlet.jsp_file.is_some())
        || descriptor.servlet_mappings.iter().any(|mapping| mapping.servlet == "jsp")
        || !descriptor.jsp.property_groups.is_empty()
        || unpacked.libraries.iter().any(|library| library.contents.has_jsp)
        || files.into_iter().any(|file| is_jsp(&file.file_name().to_string_lossy()))
}
