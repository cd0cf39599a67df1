include_all_non_op_selectives: false
include_all_operators: false
debug_info:
- camera@v2
operators:
  aten::add:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - camera@v2
  aten::copy_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: false
kernel_metadata:
  add_kernel:
  - Float
  - Int
et_kernel_metadata:
  aten::add.out:
  - v1/6;0,1|6;0,1
custom_classes:
- Conv2dPackedParamsBase
build_features:
- QNNPACK
