(** * The checker of predictions *)

From KNN Require Export BoxTree Neighbors Rounding.
Local Open Scope Q_scope.

Definition scores (ix : index) (q : question) : nat -> Q :=
  cached (measure (indexed ix) (measured_by q) (query q) (finer q)).

(** Every row with a score of at most [edge], and some others. *)
Definition may_reach (ix : index) (q : question) (edge : Q) : list nat :=
  let data := indexed ix in
  let m := measured_by q in
  match goes_by_gaps m, cells data with
  | true, Dense _ =>
      let denominator := unit_of m (scale data * finer q) (width data) in
      rows_near ix m (finer q) (expand (width data) (query q))
                (Qnum edge * Zpos denominator / Zpos (Qden edge))
  | _, _ => seq 0 (row_count data)
  end.

(** The rows that may vote and have a score of at most [edge]. *)
Definition rows_within (ix : index) (q : question) (key : nat -> Q) (edge : Q) : list nat :=
  filter (fun i => Qle_bool (key i) edge && may_vote q i) (may_reach ix q edge).

Definition check_left_out (data : training) (q : question) : bool :=
  match left_out q with
  | Some j => (j <? row_count data)%nat && Qeq_bool (measure data Manhattan (query q) (finer q) j) 0
  | None => true
  end.

Definition is_clipped (m : metric) (s d : Q) : bool :=
  Qeq_bool d (- largest_double) && Qle_bool s (as_score m d).

Definition check_distance (m : metric) (s : Q) (stated : distance) : bool :=
  match stated with
  | Exact t => Qeq_bool s t
  | RoundedUp d => is_rounded_up m s d || is_clipped m s d
  | Near d =>
      Qle_bool (as_score m (d - four_ulps d)) s && Qle_bool s (as_score m (d + four_ulps d)) ||
      is_clipped m s d
  | Overflow => is_below (as_score m largest_double) s
  end.

Definition check_distances (m : metric) (key : nat -> Q) (rows : list nat)
    (stated : list distance) : bool :=
  (length rows =? length stated)%nat &&
  forallb (fun holds => holds) (map2 (fun i d => check_distance m (key i) d) rows stated).

Definition check_prediction (ix : index) (claim : prediction) : bool :=
  let data := indexed ix in
  let q := asked claim in
  let rows := neighbors claim in
  is_well_formed ix && fits (width data) (query q) && check_left_out data q &&
  (0 <? length rows)%nat &&
  let key := scores ix q in
  let close := rows_within ix q key (key (last rows 0%nat)) in
  are_first key close rows &&
  forallb (check_distances (measured_by q) key rows) (distances claim) &&
  check_vote (measured_by q) key (label_of data) close rows (voted claim).

Section Valid.
  Variables (data : training) (hint : layout) (q : question).
  Hypothesis data_is_well_formed : well_formed data = true.
  Hypothesis query_fits : fits (width data) (query q) = true.
  Notation ix := (make_index data hint).

  Lemma scores_spec i : scores ix q i == score (measured_by q) (query_point data q) (point data i).
  Proof. now apply measure_spec. Qed.

  Lemma rows_within_spec edge :
    Permutation (rows_within ix q (scores ix q) edge)
      (filter (fun i => Qle_bool (scores ix q i) edge && may_vote q i) (seq 0 (row_count data))).
  Proof.
    unfold rows_within, may_reach, scores, cached, measure. cbn [indexed make_index].
    destruct (cells data) eqn:E, (goes_by_gaps (measured_by q)); try reflexivity;
      (apply rows_near_complete; [easy | apply expand_length |]);
      intros i [Hi%Qle_bool_iff _]%andb_prop; unfold numerators; rewrite E;
      (apply Z.div_le_lower_bound; [easy | rewrite Z.mul_comm; exact Hi]).
  Qed.

  Lemma check_left_out_spec : check_left_out data q = true <->
    forall j, left_out q = Some j ->
      (j < row_count data)%nat /\ Forall2 Qeq (query_point data q) (point data j).
  Proof.
    unfold check_left_out. destruct (left_out q) as [j |]; [| easy].
    rewrite andb_true_iff, Nat.ltb_lt, Qeq_bool_iff, measure_spec by easy.
    assert (H : (j < row_count data)%nat -> length (query_point data q) = length (point data j)).
    { intros. unfold query_point, point. now rewrite !over_length, expand_length, numerators_length. }
    split; [intros [] ? [= <-] | intros Hj; destruct (Hj j eq_refl)];
      (split; [easy | apply manhattan_zero; auto]).
  Qed.
End Valid.

Lemma check_prediction_spec data hint claim :
  well_formed data = true -> fits (width data) (query (asked claim)) = true ->
  check_prediction (make_index data hint) claim = true <-> PredictionHolds data claim.
Proof.
  (* Idea: the index yields exactly the rows that are no farther than the last stated neighbour.
     Only those matter, so each test on them is equivalent to one clause of the claim. *)
  destruct claim as [q rows stated v]. unfold check_prediction, PredictionHolds.
  cbn [asked neighbors distances voted]. intros Hdata Hq.
  pose proof (scores_spec data hint q Hdata Hq) as Hkey.
  pose proof (rows_within_spec data hint q Hdata (scores (make_index data hint) q (last rows 0%nat))) as Hperm.
  set (key := scores _ q) in *. set (close := rows_within _ _ _ _) in *.
  set (truth := fun i => score _ _ _). set (eligible := filter (may_vote q) _).
  cbn [indexed is_well_formed make_index]. rewrite Hdata, Hq. cbn [andb].
  rewrite 3 andb_true_iff, (andb_true_iff (are_first _ _ _)), check_left_out_spec, !and_assoc by easy.
  apply and_iff_compat_l.
  assert (Hguard : forall P P' R R' : Prop, (P <-> P') -> (P' -> R <-> R') -> P /\ R <-> P' /\ R')
    by tauto.
  apply Hguard; [now destruct rows | intros Hrows].
  assert (Hclose : forall i, In i close <-> In i eligible /\ truth i <= truth (last rows 0%nat)).
  { intros i. unfold eligible, truth.
    rewrite Hperm, !filter_In, andb_true_iff, Qle_bool_iff, !Hkey. tauto. }
  apply Hguard; [now apply are_first_spec | intros Hfirst]. apply Hguard; [| intros _].
  - rewrite forallb_forall, Forall_forall.
    enough (H : forall l, check_distances (measured_by q) key rows l = true <->
                          Forall2 (fun i => DistanceHolds (measured_by q) (truth i)) rows l)
      by now setoid_rewrite H.
    apply all_pairs_spec. intros i [t | d | d |]; cbn [check_distance DistanceHolds];
      unfold is_clipped, IsClipped.
    + now rewrite Qeq_bool_iff, Hkey.
    + rewrite orb_true_iff, andb_true_iff, Qeq_bool_iff, Qle_bool_iff, is_rounded_up_spec.
      unfold IsRoundedUp. now setoid_rewrite Hkey.
    + now rewrite orb_true_iff, !andb_true_iff, Qeq_bool_iff, !Qle_bool_iff, Hkey.
    + now rewrite is_below_spec, Hkey.
  - apply check_vote_spec; auto; [| rewrite Hperm |]; try apply NoDup_filter, seq_NoDup.
    intros Hm i. apply score_nonnegative. destruct (measured_by q); auto.
Qed.

(** If the checker accepts a prediction, its rows are the nearest, and its distances, its vote
    and [determined] are true. *)
Theorem check_prediction_sound : forall data hint claim,
  check_prediction (make_index data hint) claim = true -> PredictionHolds data claim.
Proof.
  intros data hint claim H. apply (check_prediction_spec data hint); [| | easy];
    unfold check_prediction in H; rewrite !andb_true_iff in H; apply H.
Qed.

(** The checker accepts every true prediction about well-formed data, whatever the tree's layout. *)
Theorem check_prediction_complete : forall data hint claim,
  well_formed data = true -> fits (width data) (query (asked claim)) = true ->
  PredictionHolds data claim -> check_prediction (make_index data hint) claim = true.
Proof. intros. now apply check_prediction_spec. Qed.

(** Rows 0 and 1 tie for the one seat, so the vote is not determined. *)
Example a_tie_for_one_seat :
  let data := Build_training 1 10 (Dense [[1]; [3]; [9]]%Z) [7; 8; 8]%nat in
  let ix := make_index data (Cut 0 5 Uncut Uncut) in
  let claim determined :=
    Build_prediction (Build_question Euclidean [(0%nat, 2%Z)] 1 None) [0%nat] [[Exact 0.01]]
      (Uniform (Some 7%nat) determined [(7%nat, 1%Z)]) in
  map (check_prediction ix) [claim false; claim true] = [true; false].
Proof. reflexivity. Qed.
