find_package(CURL REQUIRED)
find_package(google_cloud_cpp_oauth2 REQUIRED)
find_package(google_cloud_cpp_storage REQUIRED)
find_package(google_cloud_cpp_bigquery REQUIRED)
bqhaul_folder(bigquery USES values warehouse LINKS CURL::libcurl google-cloud-cpp::oauth2
              google-cloud-cpp::storage google-cloud-cpp::bigquery_protos Arrow::arrow_shared)
