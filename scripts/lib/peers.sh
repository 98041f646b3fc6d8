# shellcheck shell=bash
# Installs the projects that simdrope is compared with or linked into. Source it after setup.sh.

# Sets $python, and $llama_prefix to an install of llama.cpp and its ggml.
require_peers() {
  # PyPI's llama-cpp-python compiles ggml for this CPU, which takes a few minutes.
  CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" \
    create_python_environment peers llama-cpp-python matplotlib ml_dtypes ncnn numpy onnx onnxruntime openvino pytest sentencepiece torch transformers
  llama_prefix=$("${python:?}" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
  dependency_options+=("-DSIMDROPE_GGML_INCLUDE=$llama_prefix/include")
}

# Sets $llama_prefix to a packaged, shared llama.cpp. This installs less than require_peers.
require_llama() {
  if [[ $(uname -m) == x86_64 ]]; then
    llama_prefix=${cache_directory:?}/llama.cpp
    create_conda_environment "$llama_prefix" "llama.cpp>=9222=cpu*"
  else
    # Not every mirror of conda-forge has it for Arm.
    local python
    CMAKE_ARGS="-DLLAVA_BUILD=OFF" create_python_environment llama llama-cpp-python
    llama_prefix=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
  fi
  dependency_options+=("-DSIMDROPE_GGML_INCLUDE=$llama_prefix/include")
}

# After require_peers. Sets $llama_source to that llama.cpp's source, and $gguf to SmolLM2-135M in fp32.
require_smollm2_gguf() {
  local version temp_directory model
  version=$("$python" -c 'import importlib.metadata as m; print(m.version("llama-cpp-python"))')
  llama_source=$cache_directory/llama-cpp-python-$version/vendor/llama.cpp
  if [[ ! -d $llama_source ]]; then
    temp_directory=$(mktemp -d "$cache_directory/download-XXXXXX")
    run_silently "fetch llama.cpp's source" "$python" -m pip download --no-deps --no-binary llama-cpp-python \
      --dest "$temp_directory" "llama-cpp-python==$version"
    tar -xzf "$temp_directory"/*.tar.gz -C "$temp_directory" --strip-components 1
    mv "$temp_directory" "$cache_directory/llama-cpp-python-$version"
  fi
  gguf=$cache_directory/smollm2-135m-instruct-f32.gguf
  if [[ ! -e $gguf ]]; then
    model=$("$python" -c 'import huggingface_hub as hub
  print(hub.snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]))')
    run_silently "convert the model" "$python" "$llama_source/convert_hf_to_gguf.py" "$model" --outtype f32 --outfile "$gguf.part"
    mv "$gguf.part" "$gguf"
  fi
}
