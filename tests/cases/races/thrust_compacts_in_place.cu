// thrust::unique overwrites its input, ordered only by the flags of its scan, which have no fences.
#include <thrust/execution_policy.h>
#include <thrust/unique.h>

#include "case.h"

int main() {
  const int count = 20000;
  for (int copies : {1, 2, 500}) {
    std::vector<int> keys(count);
    for (int i = 0; i < count; i++) keys[i] = i / copies;
    int *data = upload(keys), *values = upload(keys), *twin = upload(keys);
    EXPECT(thrust::unique(thrust::device, data, data + count) - data == count / copies);
    EXPECT(thrust::unique_by_key(thrust::device, twin, twin + count, values).first - twin == count / copies);
    const std::vector<int> kept = download(data, count / copies), firsts = download(values, count / copies);
    for (int i = 0; i < count / copies; i++) EXPECT(kept[i] == i && firsts[i] == i);
  }
}
