/* Calls Base.name through a method id that it keeps. */
#include <jni.h>

JNIEXPORT jobject JNICALL Java_calls_Calls_byId(JNIEnv *env, jclass calls, jobject base) {
    static jmethodID name;
    if (!name) name = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, base), "name", "()Ljava/lang/String;");
    return (*env)->CallObjectMethod(env, base, name);
}
