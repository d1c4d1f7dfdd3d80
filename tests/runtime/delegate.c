/* A LiteRT delegate that stands for an NPU. It computes nothing, and takes the graph's operators
 * except for the last `leave` of them. With the option `absent` it finds no device.
 *
 * LiteRT's wheel has no headers, so these are the leading fields of its stable C structures. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int size; int data[]; } Indices;
typedef struct { void *init, *free, *prepare, *invoke, *unused[12]; } Registration;
typedef struct Context Context;
typedef struct Delegate Delegate;

struct Context {
  size_t tensors_size;
  int (*get_plan)(Context *, Indices **);
  void *unused[6];
  int (*replace_nodes)(Context *, Registration, const Indices *, Delegate *);
};

struct Delegate {
  intptr_t leave;
  int (*prepare)(Context *, Delegate *);
  void *unused[14];
};

static int succeed(void) { return 0; }

static int prepare(Context *context, Delegate *delegate) {
  Indices *plan;
  context->get_plan(context, &plan);
  if (plan->size <= delegate->leave) return 0;
  Indices *taken = malloc(sizeof(int) * (plan->size + 1));
  memcpy(taken, plan, sizeof(int) * (plan->size + 1));
  taken->size -= delegate->leave;
  int status = context->replace_nodes(context, (Registration){.invoke = succeed}, taken, delegate);
  free(taken);
  return status;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
  Delegate *delegate = calloc(1, sizeof(Delegate));
  delegate->prepare = prepare;
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(keys[i], "leave")) delegate->leave = atoi(values[i]);
    if (!strcmp(keys[i], "cache_file_path")) fclose(fopen(values[i], "a"));
    if (!strcmp(keys[i], "absent")) {
      report("no device on the bus");
      free(delegate);
      return NULL;
    }
  }
  return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
