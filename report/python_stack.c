#include "report/python_stack.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/object_path.h"
#include "report/toolkit.h"

/* From CPython's C API, with every object opaque. They are null in any other process. */
#define PYTHON __attribute__((weak, visibility("default")))
PYTHON int Py_IsInitialized(void);
PYTHON void Py_DecRef(void *object);
PYTHON void *PyGILState_GetThisThreadState(void);
PYTHON void *PyThreadState_GetUnchecked(void);  /* from 3.13 */
PYTHON void *_PyThreadState_UncheckedGet(void); /* before */
PYTHON void *PyThreadState_GetInterpreter(void *thread);
PYTHON void *PyThreadState_Next(void *thread);
PYTHON void *PyThreadState_GetFrame(void *thread);
PYTHON void *PyInterpreterState_ThreadHead(void *interpreter);
PYTHON void PyEval_RestoreThread(void *thread);
PYTHON void *PyEval_SaveThread(void);
PYTHON int PyGC_Disable(void);
PYTHON int PyGC_Enable(void);
PYTHON void PyErr_Fetch(void **type, void **value, void **traceback);
PYTHON void PyErr_Restore(void *type, void *value, void *traceback);
PYTHON void *PyFrame_GetBack(void *frame);
PYTHON void *PyFrame_GetCode(void *frame);
PYTHON int PyFrame_GetLineNumber(void *frame);
PYTHON void *PyObject_GetAttr(void *object, void *name);
PYTHON void *PyUnicode_InternFromString(const char *chars);
PYTHON const char *PyUnicode_AsUTF8(void *string);

/* Whose code a file holds. A stack starts at its innermost frame of the highest of these that it has. */
enum authorship { BY_FRAMEWORK, BY_PACKAGE, BY_USER };

struct source_file {
    const char *path;
    enum authorship authorship;
};

/* The key of a frame. It has no padding. */
struct position {
    const struct source_file *file;
    const char *function;
    int64_t line;
};

/* Every file, function and frame that has been seen, for ever. A frame's number counts them from 1. */
static struct {
    pthread_mutex_t lock;
    ARRAY(struct finding_frame) frames;
    struct map files, functions, numbers;
    struct arena arena;
} seen = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const struct source_file *intern_file(const char *path)
{
    const size_t length = strlen(path);
    pthread_mutex_lock(&seen.lock);
    struct source_file *file = map_get(&seen.files, path, length);
    if (!file) {
        file = ARENA_NEW(&seen.arena, struct source_file, 1);
        file->path = arena_string(&seen.arena, path, length);
        file->authorship = is_framework_source(path) ? BY_FRAMEWORK
                           : is_toolkit_source(path) ? BY_PACKAGE
                                                     : BY_USER;
        map_put(&seen.files, file->path, length, file);
    }
    pthread_mutex_unlock(&seen.lock);
    return file;
}

static uintptr_t intern_frame(const struct source_file *file, const char *function, int line)
{
    const size_t length = strlen(function);
    pthread_mutex_lock(&seen.lock);
    char *name = map_get(&seen.functions, function, length);
    if (!name) {
        name = arena_string(&seen.arena, function, length);
        map_put(&seen.functions, name, length, name);
    }
    const struct position key = {file, name, line > 0 ? line : 0};
    const uintptr_t *number = map_get(&seen.numbers, &key, sizeof key);
    if (!number) {
        ARRAY_PUSH(seen.frames,
                   (struct finding_frame){.function = name, .file = file->path, .line = (uint32_t)key.line});
        const uintptr_t count = seen.frames.count;
        number = arena_copy(&seen.arena, &count, sizeof count);
        map_put(&seen.numbers, arena_copy(&seen.arena, &key, sizeof key), sizeof key, (void *)number);
    }
    pthread_mutex_unlock(&seen.lock);
    return *number;
}

struct finding_frame python_frame(uintptr_t frame)
{
    pthread_mutex_lock(&seen.lock);
    const struct finding_frame found = seen.frames.items[frame - 1];
    pthread_mutex_unlock(&seen.lock);
    return found;
}

/* The rest needs the interpreter's lock. */

/* It lives as long as the frame, whose code object holds the string. `key` caches the attribute's name. */
static const char *string_of(void *frame, const char *attribute, void **key)
{
    if (!*key)
        *key = PyUnicode_InternFromString(attribute);
    void *code = PyFrame_GetCode(frame), *string = *key ? PyObject_GetAttr(code, *key) : NULL;
    const char *chars = string ? PyUnicode_AsUTF8(string) : NULL;
    Py_DecRef(string);
    Py_DecRef(code);
    return chars ? chars : "??";
}

static const struct source_file *file_of(void *frame)
{
    static void *key;
    return intern_file(string_of(frame, "co_filename", &key));
}

static const char *function_of(void *frame)
{
    static void *key;
    return string_of(frame, "co_name", &key);
}

/* The thread's stack keeps its frames alive, so these references are borrowed. */
static void *borrowed(void *frame)
{
    Py_DecRef(frame);
    return frame;
}

static void *first_frame(void *thread)
{
    void *first = borrowed(PyThreadState_GetFrame(thread));
    enum authorship highest = BY_FRAMEWORK;
    for (void *frame = first; frame && highest != BY_USER; frame = borrowed(PyFrame_GetBack(frame))) {
        const enum authorship authorship = file_of(frame)->authorship;
        if (authorship > highest) {
            highest = authorship;
            first = frame;
        }
    }
    return first;
}

/* A collection could run finalisers that call CUDA, so there must be none. */
static size_t read_frames(void *thread, uintptr_t *frames, size_t room)
{
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    const bool was_collecting = PyGC_Disable();
    size_t count = 0;
    for (void *frame = first_frame(thread); frame && count < room; frame = borrowed(PyFrame_GetBack(frame)))
        frames[count++] = intern_frame(file_of(frame), function_of(frame), PyFrame_GetLineNumber(frame));
    if (was_collecting)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
    return count;
}

static bool is_only_thread(void *thread)
{
    return PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(thread)) == thread &&
           !PyThreadState_Next(thread);
}

size_t python_stack_capture(uintptr_t *frames, size_t room)
{
    void *(*const running)(void) =
        PyThreadState_GetUnchecked ? PyThreadState_GetUnchecked : _PyThreadState_UncheckedGet;
    void *thread = running && PyGC_Disable && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    if (!thread)
        return 0;
    if (running() == thread)
        return read_frames(thread, frames, room);
    /* Another thread might hold the interpreter's lock while it waits for one that we or our caller hold. */
    if (running() || !is_only_thread(thread))
        return 0;
    PyEval_RestoreThread(thread);
    const size_t count = read_frames(thread, frames, room);
    PyEval_SaveThread();
    return count;
}

bool python_interpreter_holds(uintptr_t address)
{
    const void *code = (const void *)address; // NOLINT(performance-no-int-to-ptr)
    return object_path_at(code) == object_path_at((const void *)Py_IsInitialized);
}
