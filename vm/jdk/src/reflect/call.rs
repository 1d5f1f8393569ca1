//! `Method.invoke` and `Constructor.newInstance`, until the JDK has generated an accessor class for them.

use serval_runtime::{Class, Kind, KnownClass, Obj, Result, Thread, Thrown, Value, exception};

use super::member;

pub fn invoke(thread: &Thread, executable: Obj, receiver: Option<Obj>, arguments: Option<Obj>) -> Result<Option<Obj>> {
    let method = member::method_of(&executable);
    method.class.initialize(thread)?;
    let receiver = match receiver {
        _ if method.is_static() => None,
        None => return Err(thread.null_pointer()),
        Some(receiver) if receiver.is_instance_of(method.class) => Some(receiver),
        Some(_) => return Err(illegal_argument(thread, "object is not an instance of declaring class")),
    };
    let values = convert_arguments(thread, &executable, receiver, arguments)?;
    let result = thread.call_virtual(method, &values).map_err(|thrown| wrap(thread, thrown))?;
    thread.box_value(method.returns, result)
}

pub fn new_instance(thread: &Thread, executable: Obj, arguments: Option<Obj>) -> Result<Obj> {
    let constructor = member::method_of(&executable);
    let object = thread.new_object(constructor.class)?;
    let values = convert_arguments(thread, &executable, Some(object.clone()), arguments)?;
    thread.call(constructor, &values).map_err(|thrown| wrap(thread, thrown))?;
    Ok(object)
}

fn convert_arguments(
    thread: &Thread,
    executable: &Obj,
    receiver: Option<Obj>,
    arguments: Option<Obj>,
) -> Result<Vec<Value>> {
    let types = member::parameter_types(executable);
    if arguments.as_ref().map_or(0, Obj::length) != types.length() {
        return Err(illegal_argument(thread, "wrong number of arguments"));
    }
    let converted = types.objects().flatten().zip(arguments.iter().flat_map(Obj::objects)).map(|(wanted, argument)| {
        match (Class::from_mirror(&wanted), argument) {
            (wanted, argument) if wanted.is_primitive() => unbox(thread, argument, wanted.kind),
            (wanted, Some(argument)) if !argument.is_instance_of(wanted) => Err(mismatch(thread)),
            (_, argument) => Ok(argument.into()),
        }
    });
    receiver.map(|receiver| Ok(receiver.into())).into_iter().chain(converted).collect()
}

/// The primitive in a wrapper, widened to `wanted`.
pub(super) fn unbox(thread: &Thread, wrapper: Option<Obj>, wanted: Kind) -> Result<Value> {
    let wrapper = wrapper.ok_or_else(|| thread.throw_without_message(exception::ILLEGAL_ARGUMENT))?;
    let (kind, value) = wrapper.unbox().ok_or_else(|| mismatch(thread))?;
    widen(thread, value, kind, wanted)
}

/// An identity or widening primitive conversion (JLS 5.1.2).
pub(super) fn widen(thread: &Thread, value: Value, from: Kind, to: Kind) -> Result<Value> {
    Ok(match (from, to, value) {
        (_, _, value) if from == to => value,
        (Kind::Boolean, ..) => return Err(mismatch(thread)),
        (Kind::Byte, Kind::Short, value) | (_, Kind::Int, value @ Value::Int(_)) => value,
        (_, Kind::Long, Value::Int(value)) => Value::Long(value.into()),
        (_, Kind::Float, Value::Int(value)) => Value::Float(value as f32),
        (_, Kind::Float, Value::Long(value)) => Value::Float(value as f32),
        (_, Kind::Double, Value::Int(value)) => Value::Double(value.into()),
        (_, Kind::Double, Value::Long(value)) => Value::Double(value as f64),
        (_, Kind::Double, Value::Float(value)) => Value::Double(value.into()),
        _ => return Err(mismatch(thread)),
    })
}

fn wrap(thread: &Thread, thrown: Thrown) -> Thrown {
    static WRAPPER: KnownClass = KnownClass::new("java/lang/reflect/InvocationTargetException");
    let wrapped = thread.construct(WRAPPER.get(), "(Ljava/lang/Throwable;)V", &[thrown.0.into()]);
    wrapped.map_or_else(|failure| failure, Thrown)
}

fn mismatch(thread: &Thread) -> Thrown {
    illegal_argument(thread, "argument type mismatch")
}

pub(super) fn illegal_argument(thread: &Thread, message: &str) -> Thrown {
    thread.throw(exception::ILLEGAL_ARGUMENT, message)
}
