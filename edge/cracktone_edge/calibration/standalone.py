from cracktone_edge.calibration.storage import PROGRAM_BLOB_NAME, standalone_program  # SHIM

BLOB_NAME, program = PROGRAM_BLOB_NAME, standalone_program  # SHIM
