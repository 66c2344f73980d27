# Goes to a node on which every GPU has NVFP4 and 80 GB, and to the fastest of those if it can.
apiVersion: v1
kind: Pod
metadata:
  name: nvfp4-job
  annotations:
    fleetcap.io/requires: nvfp4 and gpu.memory >= 80GB
    fleetcap.io/workload: '{"kind": "gemm", "m": 8192, "n": 8192, "k": 8192, "dtype": "nvfp4"}'
spec:
  schedulerName: fleetcap
  restartPolicy: Never
  containers:
    - name: job
      image: ubuntu:24.04
      command: [nvidia-smi]
      resources:
        limits: {nvidia.com/gpu: 1}
