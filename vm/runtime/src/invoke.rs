//! Calls from Rust into Java.

use crate::{Class, Method, Obj, Result, Thread, Value, exception, interpreter};

impl Thread {
    /// Calls exactly this method, with the receiver first. A static method's class is initialized.
    pub fn call(&self, method: &'static Method, arguments: &[Value]) -> Result<Value> {
        if method.is_static() {
            method.class.initialize(self)?;
        } else if matches!(arguments.first(), Some(Value::Object(None))) {
            return Err(self.null_pointer());
        } else {
            method.class.link(self)?;
        }
        let kinds = method.body().parameters;
        assert!(
            kinds.len() == arguments.len() && arguments.iter().zip(kinds).all(|(value, kind)| value.fits(*kind)),
            "wrong arguments for {method}"
        );
        // SAFETY: the arguments are handles of the right kinds, read with no safepoint between; so is the result.
        unsafe {
            let result = interpreter::call(self, method, arguments.iter().map(Value::bits))?;
            Ok(Value::from_bits(method.returns, result))
        }
    }

    /// As [`Thread::call`], but runs the receiver's override of an instance method.
    pub fn call_virtual(&self, method: &'static Method, arguments: &[Value]) -> Result<Value> {
        match arguments.first() {
            Some(Value::Object(Some(receiver))) if !method.is_static() => {
                self.call(receiver.class().select(self, method)?, arguments)
            }
            _ => self.call(method, arguments),
        }
    }

    /// Makes an object with the constructor that has this descriptor.
    pub fn construct(&self, class: &'static Class, descriptor: &str, arguments: &[Value]) -> Result<Obj> {
        let constructor = class
            .declared_method(b"<init>", descriptor.as_bytes())
            .ok_or_else(|| self.throw(exception::NO_SUCH_METHOD, format!("{class}.<init>{descriptor}")))?;
        self.construct_with(constructor, arguments)
    }

    pub fn construct_with(&self, constructor: &'static Method, arguments: &[Value]) -> Result<Obj> {
        let object = self.new_object(constructor.class)?;
        let arguments: smallvec::SmallVec<[Value; 8]> =
            std::iter::once((&object).into()).chain(arguments.iter().cloned()).collect();
        self.call(constructor, &arguments)?;
        Ok(object)
    }
}
