//! The functions of `serval.session.Handover`. The first argument of each is the generation.

use std::sync::Arc;

use serde_json::json;
use serval_vm::{JavaError, Value};

use super::{Call, Class, Outcome};
use crate::Generation;
use crate::sessions::{Ending, Head, Location, Taken};

pub(super) fn register(class: &Class) {
    let act = |method, descriptor, action: fn(Call, &Arc<Generation>) -> Result<(), JavaError>| {
        class.add(method, descriptor, move |call| {
            Generation::find(call.number(0)).map_or(Ok(()), |generation| action(call, &generation))?;
            Ok(Value::Void)
        });
    };
    let test = |method, descriptor, test: fn(Call, &Generation) -> Result<bool, JavaError>| {
        class.add(method, descriptor, move |call| {
            Generation::find(call.number(0)).map_or(Ok(false), |generation| test(call, &generation)).map(Value::Boolean)
        });
    };
    act("join", "(J)V", |_, generation| {
        generation.join_sessions();
        Ok(())
    });
    act("noteEnd", "(J)V", |_, generation| {
        generation.sessions.note_end();
        Ok(())
    });
    act("noteLoss", "(J)V", |_, generation| {
        generation.engine.sessions().note_loss();
        Ok(())
    });
    act("setCount", "(JJ)V", |call, generation| {
        generation.sessions.set_count(call.number(1));
        Ok(())
    });
    act("endMoved", "(JT)V", |call, generation| call.text(1).map(|id| generation.end_moved_session(&id)));
    test("isAlone", "(J)Z", |_, generation| Ok(generation.sessions.is_alone()));
    test("isCurrent", "(J)Z", |_, generation| Ok(generation.is_current()));
    test("admit", "(JI)Z", |call, generation| Ok(generation.sessions.admit(call.number(1))));
    test("belongsToAnotherApp", "(JT)Z", |call, generation| Ok(generation.is_session_of_another_app(&call.text(1)?)));
    class.add("locate", "(JT)J", |call| {
        let id = call.text(1)?;
        Ok(Value::Long(match Generation::find(call.number(0)).map(|generation| generation.locate_session(&id)) {
            Some(Location::Here) => 0,
            Some(Location::Elsewhere(holder)) => holder,
            Some(Location::Stopped) | None => -1,
        }))
    });
    class.add("nextToEnd", "(JZ)T", |call| {
        let reason =
            if matches!(call.arguments[1], Value::Boolean(true)) { Ending::Unclaimed } else { Ending::Expired };
        let id = Generation::find(call.number(0)).and_then(|generation| generation.next_session_to_end(reason));
        call.return_text(id.as_deref())
    });
    register_records(class);
}

fn register_records(class: &Class) {
    class.add("newRecord", "(J)J", |call| Ok(Value::Long(generation(call)?.sessions.new_record())));
    class.add("beginValue", "(JJT)V", |call| {
        let key = call.text(2)?;
        with_values(call, |values| values.push((key, Vec::new()))).map(|()| Value::Void)
    });
    class.add("append", "(JJ[BII)V", |call| {
        let bytes = call.env.byte_range(call.object(2)?, call.size(3)..call.size(3) + call.size(4));
        with_values(call, |values| values.last_mut().map(|(_, value)| value.extend(bytes))).map(|_| Value::Void)
    });
    class.add("dropValue", "(JJ)V", |call| with_values(call, Vec::pop).map(|_| Value::Void));
    class.add("save", "(JJTJJJIZ)V", |call| {
        let head = Head {
            created: call.number(3),
            last_accessed: call.number(4),
            idle_since: call.number(5),
            max_inactive_seconds: call.number(6) as i32,
            is_new: matches!(call.arguments[7], Value::Boolean(true)),
        };
        call.io(generation(call)?.sessions.save(call.number(1), &call.text(2)?, head)).map(|()| Value::Void)
    });
    class.add("take", "(JT)J", |call| {
        Ok(Value::Long(match generation(call)?.take_session(&call.text(1)?) {
            Taken::Record(number) => number,
            Taken::Absent => 0,
            Taken::NotCurrent => -1,
        }))
    });
    class.add("describe", "(JJ)[B", describe);
    class.add("read", "(JJIJ[BII)I", |call| {
        let bytes = with_values(call, |values| {
            let rest = values.get(call.size(2)).and_then(|(_, value)| value.get(call.size(3)..)).unwrap_or_default();
            rest[..rest.len().min(call.size(6))].to_vec()
        })?;
        call.env.write_bytes(call.object(4)?, call.size(5), &bytes);
        Ok(Value::Int(if bytes.is_empty() { -1 } else { bytes.len() as i32 }))
    });
    class.add("putBack", "(JJ)V", |call| {
        call.io(generation(call)?.sessions.put_back(call.number(1))).map(|()| Value::Void)
    });
    class.add("dropRecord", "(JJ)V", |call| {
        Generation::find(call.number(0)).inspect(|generation| generation.sessions.drop_record(call.number(1)));
        Ok(Value::Void)
    });
}

fn describe(call: Call) -> Outcome {
    let description = generation(call)?.sessions.with_record(call.number(1), |record| {
        json!({
            "created": record.head.created,
            "last_accessed": record.head.last_accessed,
            "idle_since": record.head.idle_since,
            "max_inactive_seconds": record.head.max_inactive_seconds,
            "is_new": record.head.is_new,
            "keys": record.values.iter().map(|(key, _)| key).collect::<Vec<_>>(),
        })
    });
    call.return_tree(Some(description.ok_or_else(|| stopped(call))?))
}

fn with_values<T>(call: Call, action: impl FnOnce(&mut Vec<(String, Vec<u8>)>) -> T) -> Result<T, JavaError> {
    let outcome = generation(call)?.sessions.with_record(call.number(1), |record| action(&mut record.values));
    outcome.ok_or_else(|| stopped(call))
}

fn generation(call: Call) -> Result<Arc<Generation>, JavaError> {
    Generation::find(call.number(0)).ok_or_else(|| stopped(call))
}

fn stopped(call: Call) -> JavaError {
    call.env.error("java/io/IOException", "the generation has stopped")
}
