"""Facts as sentences, which every other medium shares."""
