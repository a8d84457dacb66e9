"""Jobs from and to S3 and HDFS, on servers that the suite starts on loopback."""
