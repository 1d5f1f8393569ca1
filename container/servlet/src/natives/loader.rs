//! Lets a Java class loader search its class path.

use std::io;
use std::path::Path;

use memchr::memmem;
use serval_vm::{ClassOrigin, Content, Value};

use super::{Call, Class, object};
use crate::class_path::{self, Place};

/// A larger resource is streamed by the JDK.
const LARGEST_READ: u64 = 1 << 20;

/// The starts of the annotations that the container reads by reflection, without the `jakarta` or `javax`.
const MANAGEMENT: [&str; 6] = [
    "/annotation/PostConstruct;",
    "/annotation/PreDestroy;",
    "/annotation/Resource",
    "/annotation/security/",
    "/annotation/ServletSecurity;",
    "/annotation/MultipartConfig;",
];

pub(super) fn register(class: &Class) {
    class.add("locate", "(JTI)I", |call| {
        let (places, name) = (class_path::places(call.number(0)), call.text(1)?);
        let found = class_path::locate(places.get(call.size(2)..).unwrap_or_default(), &name);
        Ok(Value::Int(found.map_or(-1, |index| (call.size(2) + index) as i32)))
    });
    class.add("read", "(JIT)[B", |call| {
        let name = call.text(2)?;
        call.return_bytes(Some(&call.io(place(call).and_then(|place| place.read(&name)))?))
    });
    class.add("define", "(JITLjava/lang/ClassLoader;Ljava/lang/Object;)Ljava/lang/Class;", |call| {
        let (place, name) = (call.io(place(call))?, call.text(2)?);
        let content = call.io(place.read(&format!("{name}.class")))?;
        let protection_domain = call.object(4)?.clone();
        let origin = ClassOrigin { name, source: place.source(), protection_domain, cache: place.cache() };
        call.env.define_found_class(call.object(3)?, content, origin).map(object)
    });
    class.add("signedJarPath", "(JI)T", |call| {
        call.return_text(call.io(place(call))?.signed_jar().map(Path::to_string_lossy).as_deref())
    });
    class.add("verifiedClass", "(JIT[B)[B", |call| {
        let file = call.env.bytes(call.object(3)?);
        call.return_bytes(call.io(place(call))?.verified_class(call.text(2)?, file).as_deref())
    });
    class.add("isSmall", "(JIT)Z", |call| {
        let name = call.text(2)?;
        let is_small = |place: Place| !place.is_folder(&name) && place.size(&name) <= Some(LARGEST_READ);
        Ok(Value::Boolean(place(call).map_or(true, is_small)))
    });
    class.add("address", "(JIT)T", |call| {
        let stopped = |error: io::Error| call.env.error("java/lang/IllegalStateException", &error.to_string());
        let place = place(call).map_err(stopped)?;
        call.return_text(Some(
            &call.optional_text(2).map_or_else(|| place.source().to_string(), |name| place.url(&name)),
        ))
    });
    class.add("packageManifest", "(JI)[B", |call| {
        call.return_bytes(place(call).ok().and_then(|place| place.package_manifest()).as_deref())
    });
    class.add("mentionsManagement", "(JT)Z", |call| {
        let (places, name) = (class_path::places(call.number(0)), call.text(1)?);
        let file = class_path::locate(&places, &name).and_then(|index| places[index].read(&name).ok());
        let mentions = |file: Content| MANAGEMENT.iter().any(|text| memmem::find(&file, text.as_bytes()).is_some());
        Ok(Value::Boolean(file.is_none_or(mentions)))
    });
    class.add("size", "(J)I", |call| Ok(Value::Int(class_path::places(call.number(0)).len() as i32)));
    class.add("append", "(JT)V", |call| {
        class_path::append(call.number(0), call.io(Place::open(Path::new(&call.text(1)?)))?);
        Ok(Value::Void)
    });
    class.add("release", "(J)V", |call| {
        class_path::release(call.number(0));
        Ok(Value::Void)
    });
}

fn place(call: Call) -> io::Result<Place> {
    let place = class_path::places(call.number(0)).get(call.size(1)).cloned();
    place.ok_or_else(|| io::Error::other("the class loader has been closed"))
}
