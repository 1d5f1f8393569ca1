/* The native half of Table.java, Lifetime.java, Hoard.java and Crash.java. */

#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define CHECK(condition) \
    if (!(condition)) { printf("failed at line %d: %s\n", __LINE__, #condition); fflush(stdout); }
#define NATIVE(type, name, ...) \
    JNIEXPORT type JNICALL Java_Table_##name(JNIEnv *env, jclass class __VA_OPT__(,) __VA_ARGS__)
#define MANY "(ZBCSIJFDLjava/lang/String;IFDFDFDFDJ)Ljava/lang/String;"

static JavaVM *vm;

/* Prints the pending exception through Java, and clears it. */
static void report(JNIEnv *env, jclass class) {
    jthrowable thrown = JNI(ExceptionOccurred);
    CHECK(thrown != NULL && JNI(ExceptionCheck));
    JNI(ExceptionClear);
    CHECK(!JNI(ExceptionCheck));
    JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "print", "(Ljava/lang/Object;)V"), thrown);
}

static void collect(JNIEnv *env) {
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
}

static jobject call_with_list(JNIEnv *env, jclass class, jmethodID method, ...) {
    va_list list;
    va_start(list, method);
    jobject result = JNI(CallStaticObjectMethodV, class, method, list);
    va_end(list);
    return result;
}

/* More arguments of each sort than there are registers, passed back in each of the three ways. */
NATIVE(jstring, relay, jint way, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jfloat f, jdouble d,
       jstring text, jint i2, jfloat f2, jdouble d2, jfloat f3, jdouble d3, jfloat f4, jdouble d4, jfloat f5,
       jdouble d5, jlong j2) {
    jmethodID join = JNI(GetStaticMethodID, class, "join", MANY);
    collect(env);
    jvalue values[] = {{.z = z}, {.b = b}, {.c = c}, {.s = s}, {.i = i}, {.j = j}, {.f = f}, {.d = d}, {.l = text},
        {.i = i2}, {.f = f2}, {.d = d2}, {.f = f3}, {.d = d3}, {.f = f4}, {.d = d4}, {.f = f5}, {.d = d5}, {.j = j2}};
#define ALL z, b, c, s, i, j, f, d, text, i2, f2, d2, f3, d3, f4, d4, f5, d5, j2
    return way == 0 ? JNI(CallStaticObjectMethod, class, join, ALL)
         : way == 1 ? call_with_list(env, class, join, ALL)
                    : JNI(CallStaticObjectMethodA, class, join, values);
}

/* For one primitive type: a result, calls, fields and arrays. Each is overloaded, so has the long form of name. */
#define FAMILY(Type, type, letter) \
    NATIVE(type, family__LTable_2##letter, jobject self, type value) { \
        const char *descriptor = "(" #letter ")" #letter; \
        jmethodID same = JNI(GetMethodID, class, "same", descriptor); \
        CHECK(JNI(Call##Type##Method, self, same, value) == value); \
        CHECK(JNI(CallNonvirtual##Type##Method, self, class, same, value) == value); \
        CHECK(JNI(CallStatic##Type##Method, class, JNI(GetStaticMethodID, class, "echo", descriptor), value) == value); \
        jfieldID field = JNI(GetFieldID, class, "own" #letter, #letter); \
        JNI(Set##Type##Field, self, field, value); \
        jfieldID shared = JNI(GetStaticFieldID, class, "shared" #letter, #letter); \
        JNI(SetStatic##Type##Field, class, shared, JNI(Get##Type##Field, self, field)); \
        type##Array array = JNI(New##Type##Array, 3); \
        JNI(Set##Type##ArrayRegion, array, 1, 1, &value); \
        type *elements = JNI(Get##Type##ArrayElements, array, NULL); \
        CHECK(elements[0] == 0 && elements[1] == value && elements[2] == 0); \
        elements[2] = value; \
        JNI(Release##Type##ArrayElements, array, elements, JNI_COMMIT); \
        elements[0] = value; \
        JNI(Release##Type##ArrayElements, array, elements, JNI_ABORT); \
        type copy[3]; \
        JNI(Get##Type##ArrayRegion, array, 0, 3, copy); \
        CHECK(copy[0] == 0 && copy[2] == value && JNI(GetArrayLength, array) == 3); \
        return JNI(GetStatic##Type##Field, class, shared); \
    }

FAMILY(Boolean, jboolean, Z)
FAMILY(Byte, jbyte, B)
FAMILY(Char, jchar, C)
FAMILY(Short, jshort, S)
FAMILY(Int, jint, I)
FAMILY(Long, jlong, J)
FAMILY(Float, jfloat, F)
FAMILY(Double, jdouble, D)

NATIVE(jstring, strings, jstring text) {
    const char *utf = JNI(GetStringUTFChars, text, NULL);
    CHECK(strcmp(utf, "a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80") == 0);
    CHECK(JNI(GetStringUTFLength, text) == 11 && JNI(GetStringLength, text) == 5);
    jstring from_utf = JNI(NewStringUTF, utf);
    JNI(ReleaseStringUTFChars, text, utf);
    const jchar *units = JNI(GetStringChars, from_utf, NULL);
    jstring copy = JNI(NewString, units, 5);
    JNI(ReleaseStringChars, from_utf, units);
    units = JNI(GetStringCritical, copy, NULL);
    CHECK(units[2] == 0xe9);
    JNI(ReleaseStringCritical, copy, units);
    jchar pair[2];
    char bytes[8];
    JNI(GetStringRegion, copy, 3, 2, pair);
    JNI(GetStringUTFRegion, copy, 2, 1, bytes);
    CHECK(pair[0] == 0xd83d && pair[1] == 0xde00 && strcmp(bytes, "\xc3\xa9") == 0);
    CHECK(JNI(NewStringUTF, NULL) == NULL);
    return copy;
}

NATIVE(void, references) {
    jobject local = JNI(AllocObject, class), global = JNI(NewGlobalRef, local), weak = JNI(NewWeakGlobalRef, local);
    CHECK(JNI(GetObjectRefType, local) == JNILocalRefType && JNI(GetObjectRefType, global) == JNIGlobalRefType);
    CHECK(JNI(GetObjectRefType, weak) == JNIWeakGlobalRefType && JNI(GetObjectRefType, NULL) == JNIInvalidRefType);
    JNI(DeleteLocalRef, local);
    collect(env);
    CHECK(JNI(IsSameObject, weak, global) && !JNI(IsSameObject, weak, NULL));
    CHECK(JNI(EnsureLocalCapacity, 100) == JNI_OK && JNI(PushLocalFrame, 4) == JNI_OK);
    JNI(NewLocalRef, global);
    jstring kept = JNI(PopLocalFrame, JNI(NewStringUTF, "kept"));
    JNI(DeleteGlobalRef, global);
    collect(env);
    CHECK(JNI(IsSameObject, weak, NULL) && JNI(NewLocalRef, weak) == NULL && JNI(GetStringLength, kept) == 4);
    JNI(DeleteWeakGlobalRef, weak);
    /* These add up to more than the heap. */
    jobject previous = NULL;
    for (int round = 0; round < 100; round++) {
        jobject next = JNI(NewByteArray, 1 << 20);
        CHECK(next != NULL);
        JNI(DeleteLocalRef, previous);
        previous = next;
    }
}

NATIVE(jobjectArray, objects, jobject child, jbyteArray bytes) {
    jclass object = JNI(FindClass, "java/lang/Object"), runnable = JNI(FindClass, "java/lang/Runnable");
    jclass child_class = JNI(GetObjectClass, child);
    CHECK(JNI(IsSameObject, JNI(GetSuperclass, child_class), class) && JNI(GetSuperclass, runnable) == NULL);
    CHECK(JNI(IsAssignableFrom, child_class, class) && !JNI(IsAssignableFrom, class, child_class));
    CHECK(JNI(IsInstanceOf, child, class) && JNI(IsInstanceOf, NULL, class) && !JNI(IsInstanceOf, child, runnable));
    jmethodID name = JNI(GetMethodID, class, "toString", "()Ljava/lang/String;");
    jmethodID constructor = JNI(GetMethodID, class, "<init>", "(Ljava/lang/String;)V");
    jfieldID label = JNI(GetFieldID, child_class, "label", "Ljava/lang/String;");
    jobject method = JNI(ToReflectedMethod, class, name, JNI_FALSE), field = JNI(ToReflectedField, class, label, 0);
    CHECK(JNI(FromReflectedMethod, method) == name && JNI(FromReflectedField, field) == label);
    JNI(SetObjectField, child, label, JNI(NewStringUTF, "set"));
    jsize length = JNI(GetArrayLength, bytes);
    jbyte *file = JNI(GetByteArrayElements, bytes, NULL);
    jclass defined = JNI(DefineClass, "Crash", NULL, file, length);
    JNI(ReleaseByteArrayElements, bytes, file, 0);
    jobject results[] = {JNI(CallObjectMethod, child, name), JNI(CallNonvirtualObjectMethod, child, class, name),
        JNI(NewObject, class, constructor, JNI(NewStringUTF, "new")), method, field,
        JNI(ToReflectedMethod, class, constructor, JNI_FALSE), JNI(GetModule, object), JNI(FindClass, "[[I"), defined};
    jobjectArray array = JNI(NewObjectArray, 10, object, JNI(GetObjectField, child, label));
    for (int index = 0; index < 9; index++) JNI(SetObjectArrayElement, array, index, results[index]);
    CHECK(JNI(IsSameObject, JNI(GetObjectArrayElement, array, 3), method));
    return array;
}

NATIVE(void, failures, jobject self) {
    jint numbers[4];
    jchar units[4];
    jobjectArray tables = JNI(NewObjectArray, 1, class, NULL);
    JNINativeMethod not_native = {"toString", "()Ljava/lang/String;", collect};
    CHECK(JNI(FindClass, "no/Such") == NULL); report(env, class);
    CHECK(JNI(GetMethodID, class, "absent", "()V") == NULL); report(env, class);
    CHECK(JNI(GetStaticMethodID, class, "same", "(I)I") == NULL); report(env, class);
    CHECK(JNI(GetFieldID, class, "sharedI", "I") == NULL); report(env, class);
    CHECK(JNI(GetStaticFieldID, class, "ownI", "I") == NULL); report(env, class);
    CHECK(JNI(AllocObject, JNI(FindClass, "java/lang/Number")) == NULL); report(env, class);
    CHECK(JNI(NewIntArray, -1) == NULL); report(env, class);
    JNI(GetIntArrayRegion, JNI(NewIntArray, 2), 1, 2, numbers); report(env, class);
    JNI(SetIntArrayRegion, JNI(NewIntArray, 2), 0, -1, numbers); report(env, class);
    JNI(GetStringRegion, JNI(NewStringUTF, "ab"), 1, 2, units); report(env, class);
    JNI(GetObjectArrayElement, tables, 1); report(env, class);
    JNI(SetObjectArrayElement, tables, 0, class); report(env, class);
    CHECK(JNI(MonitorExit, self) != JNI_OK); report(env, class);
    CHECK(JNI(RegisterNatives, class, &not_native, 1) != JNI_OK); report(env, class);
    JNI(CallVoidMethod, self, JNI(GetMethodID, class, "fail", "()V"));
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    CHECK(JNI(Throw, thrown) == JNI_OK); report(env, class);
    CHECK(JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "from C") == JNI_OK);
}

NATIVE(void, lock, jobject object, jboolean enters) {
    CHECK((enters ? JNI(MonitorEnter, object) : JNI(MonitorExit, object)) == JNI_OK);
}

NATIVE(void, add_1into, jintArray from, jintArray into) {
    jsize length = JNI(GetArrayLength, from);
    jint *source = JNI(GetPrimitiveArrayCritical, from, NULL), *target = JNI(GetPrimitiveArrayCritical, into, NULL);
    for (jsize index = 0; index < length; index++) target[index] += source[index];
    JNI(ReleasePrimitiveArrayCritical, into, target, 0);
    JNI(ReleasePrimitiveArrayCritical, from, source, JNI_ABORT);
}

NATIVE(jobject, slice, jobject direct, jobject on_heap) {
    CHECK(JNI(GetDirectBufferAddress, on_heap) == NULL && JNI(GetDirectBufferCapacity, on_heap) == -1);
    char *start = JNI(GetDirectBufferAddress, direct);
    return JNI(NewDirectByteBuffer, start + 2, JNI(GetDirectBufferCapacity, direct) - 2);
}

static void *visit(void *is_daemon) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_10, "visitor", NULL};
    CHECK((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_10) == JNI_EDETACHED);
    CHECK((is_daemon ? (*vm)->AttachCurrentThreadAsDaemon : (*vm)->AttachCurrentThread)(vm, (void **) &env, &arguments) == 0);
    jclass class = JNI(FindClass, "Table");
    JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "visited", "()V"));
    CHECK((*vm)->DetachCurrentThread(vm) == JNI_OK);
    return NULL;
}

NATIVE(void, visit, jboolean is_daemon) {
    JavaVM *own;
    JNIEnv *same;
    CHECK(JNI(GetJavaVM, &own) == JNI_OK && own == vm && JNI(GetVersion) == JNI_VERSION_10);
    CHECK((*vm)->GetEnv(vm, (void **) &same, 0x7f0000) == JNI_EVERSION);
    CHECK((*vm)->AttachCurrentThread(vm, (void **) &same, NULL) == JNI_OK && same == env);
    CHECK((*vm)->DetachCurrentThread(vm) == JNI_ERR);
    pthread_t thread;
    pthread_create(&thread, NULL, visit, is_daemon ? env : NULL);
    pthread_join(thread, NULL);
}

static jint answer(JNIEnv *env, jobject self) {
    return self == NULL ? 0 : 42;
}

NATIVE(void, unregister) {
    CHECK(JNI(UnregisterNatives, class) == JNI_OK);
}

JNIEXPORT jint JNICALL Java_Hoard_countIntact(JNIEnv *env, jclass class, jint count) {
    jobject *held = malloc(count * sizeof *held);
    /* Only the last thousand keep objects of their own alive. */
    int first = count - 1000, intact = 0;
    for (int index = 0; index < count; index++) {
        held[index] = index < first ? JNI(NewLocalRef, class) : JNI(NewByteArray, index - first);
    }
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
    for (int index = first; index < count; index++) intact += JNI(GetArrayLength, held[index]) == index - first;
    free(held);
    return intact;
}

JNIEXPORT void JNICALL Java_Crash_crash(JNIEnv *env, jclass class) {
    *(volatile int *) 16 = 1;
}

/* Finding the class here shows that the loader is the one that loads the library. */
JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    JNINativeMethod method = {"registered", "()I", answer};
    vm = loading;
    CHECK((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8) == JNI_OK);
    CHECK(JNI(RegisterNatives, JNI(FindClass, "Table"), &method, 1) == JNI_OK);
    return JNI_VERSION_10;
}

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM *unloading, void *reserved) {
    printf("JNI_OnUnload\n");
    fflush(stdout);
}
