/* A library that takes file locks of its own, as a database does. While it is loaded, the file LOADED_MARKER exists. */
#include <fcntl.h>
#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

static int marker = -1;

/* False if another copy of this library is loaded. */
JNIEXPORT jboolean JNICALL Java_keeper_Keeper_isOnlyCopy(JNIEnv *env, jclass class) {
    return marker >= 0;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    struct flock lock = {.l_type = F_WRLCK};
    marker = open(getenv("LOADED_MARKER"), O_CREAT | O_EXCL | O_WRONLY, 0600);
    fcntl(marker, F_SETLK, &lock);
    return JNI_VERSION_1_8;
}

JNIEXPORT void JNI_OnUnload(JavaVM *vm, void *reserved) {
    if (marker >= 0) unlink(getenv("LOADED_MARKER"));
}
