// What the build decided about CUDA, for the Python loader. See Choice in find_cuda.py.
extern "C" {
const char* tf_dynpool_cuda_version() { return DYNPOOL_CUDA_VERSION; }
const char* tf_dynpool_cuda_architectures() { return DYNPOOL_CUDA_ARCHITECTURES; }
const char* tf_dynpool_cuda_obstacle() { return DYNPOOL_CUDA_OBSTACLE; }
}
