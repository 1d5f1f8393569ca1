/* Reflects a static method of Shop that gives a string. */
#include <jni.h>

JNIEXPORT jobject JNICALL Java_swap_Shop_reflect(JNIEnv *env, jclass shop, jstring name) {
    const char *text = (*env)->GetStringUTFChars(env, name, NULL);
    jmethodID method = (*env)->GetStaticMethodID(env, shop, text, "()Ljava/lang/String;");
    (*env)->ReleaseStringUTFChars(env, name, text);
    return method ? (*env)->ToReflectedMethod(env, shop, method, JNI_TRUE) : NULL;
}
