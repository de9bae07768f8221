(** * A weighted vote with seats still to fill

    This is [Contest] with weights, in a time that goes with the number of rows. The label [c]
    already has the weight [base c]. Any [seats] of the labels [tied] join, each with weight [w]. *)

From KNN Require Export Claims Contest.
Local Open Scope Q_scope.

Definition with_seats (base : label -> Q) (w : Q) (c : label) (n : nat) : Q :=
  base c + (Z.of_nat n # 1) * w.

Definition is_below (a b : Q) : bool := negb (Qle_bool b a).

(** Whether every way to fill the seats gives [outcome]. Labels outside [contenders] have no
    weight. A winner must win when it gets as few seats as possible and a rival as many. A tie is
    forced unless the label with the best prospects can win: it takes all the seats it can, and
    each rival has [room] for as many as leave it behind. *)
Definition is_forced_outcome (base : label -> Q) (w : Q) (contenders tied : list label)
    (seats : nat) (outcome : option label) : bool :=
  let waiting := count tied in
  let total := with_seats base w in
  let most := cached (fun c => total c (Nat.min seats (waiting c))) in
  let leads c top rival :=
    is_below 0 top && forallb (fun d => (d =? c)%nat || is_below (rival d) top) contenders in
  match outcome with
  | Some c => leads c (total c (seats - (length tied - waiting c))%nat) most
  | None =>
      let is_ahead c d :=
        Qle_bool (most d) (most c) && (is_below (most d) (most c) || Qle_bool (base d) (base c)) in
      let c := least is_ahead 0%nat contenders in
      let room d :=
        if (d =? c)%nat then Nat.min seats (waiting c)
        else length (filter (fun n => is_below (total d n) (most c)) (seq 1 (waiting d))) in
      negb (leads c (most c) base && (seats <=? list_sum (map room (distinct tied)))%nat)
  end.

Lemma is_below_spec a b : is_below a b = true <-> a < b.
Proof. unfold is_below. rewrite negb_true_iff, <- not_true_iff_false, Qle_bool_iff. lra. Qed.

Lemma sum_with_exceptions (f g : nat -> nat) c e l :
  (forall d, f d + (if d =? e then 1 else 0) <= g d + (if d =? c then 1 else 0))%nat ->
  (list_sum (map f l) + count l e <= list_sum (map g l) + count l c)%nat.
Proof.
  intros H. induction l as [| d l IH]; [easy |]. specialize (H d).
  rewrite !count_cons, (Nat.eqb_sym e), (Nat.eqb_sym c). simpl. lia.
Qed.

Lemma count_distinct l c : count (distinct l) c = Nat.min 1 (count l c).
Proof.
  pose proof (NoDup_nodup Nat.eq_dec l) as H. pose proof (nodup_In Nat.eq_dec l c) as Hin.
  apply no_repeats_spec in H. unfold no_repeats in H. rewrite forallb_forall in H. specialize (H c).
  rewrite Nat.eqb_eq, !count_pos in *. unfold distinct. lia.
Qed.

Section Contest.
  Variables (base : label -> Q) (w : Q) (contenders tied : list label) (seats : nat).
  Hypothesis w_nonnegative : 0 <= w.
  Hypothesis base_nonnegative : forall c, 0 <= base c.
  Hypothesis outsiders : forall c, ~ In c contenders -> base c == 0 /\ count tied c = 0%nat.
  Hypothesis enough_tied : (seats <= length tied)%nat.

  Notation total := (with_seats base w).
  Notation share c := (Nat.min seats (count tied c)).
  Notation most c := (total c (share c)).
  Notation after chosen := (fun c => total c (count chosen c)).

  Lemma total_zero c : total c 0 == base c.
  Proof. unfold with_seats. simpl. ring. Qed.

  Lemma total_mono c m n : (m <= n)%nat -> total c m <= total c n.
  Proof.
    intros. assert (Z.of_nat m # 1 <= Z.of_nat n # 1) by (unfold Qle; simpl; lia).
    unfold with_seats. nra.
  Qed.

  Lemma total_strict c m n : 0 < w -> (m < n)%nat -> total c m < total c n.
  Proof.
    intros. assert (Z.of_nat m # 1 < Z.of_nat n # 1) by (unfold Qlt; simpl; lia).
    unfold with_seats. nra.
  Qed.

  Lemma base_le_total c n : base c <= total c n.
  Proof. rewrite <- total_zero. apply total_mono. lia. Qed.

  Lemma most_of_outsider c : ~ In c contenders -> most c == 0.
  Proof. intros [? ->]%outsiders. now rewrite Nat.min_0_r, total_zero. Qed.

  Lemma leads_spec c top (rival : label -> Q) :
    (forall d, base d <= rival d <= most d) ->
    is_below 0 top && forallb (fun d => (d =? c)%nat || is_below (rival d) top) contenders = true
    <-> forall d, d <> c -> rival d < top.
  Proof.
    intros Hrival. rewrite andb_true_iff, forallb_forall. setoid_rewrite orb_true_iff.
    setoid_rewrite is_below_spec. setoid_rewrite Nat.eqb_eq. split.
    - intros [Htop H] d Hd. destruct (in_dec Nat.eq_dec d contenders) as [[]%H | ?%most_of_outsider];
        [easy | easy | specialize (Hrival d); lra].
    - intros H. split; [| intros d _; destruct (Nat.eq_dec d c); auto].
      specialize (H (S c) ltac:(lia)). specialize (Hrival (S c)).
      specialize (base_nonnegative (S c)). lra.
  Qed.

  Lemma must_outweigh c :
    (forall d, d <> c -> most d < total c (seats - (length tied - count tied c))) <->
    forall chosen, Seating tied seats chosen -> Outweighs (after chosen) c.
  Proof.
    split.
    - intros H chosen Hchosen d Hd%H.
      destruct (seating_bounds _ _ _ c Hchosen) as [?%(total_mono c) _].
      destruct (seating_bounds _ _ _ d Hchosen) as [_ ?%(total_mono d)]. lra.
    - intros H d Hd.
      destruct (seating_against c d tied seats) as (chosen & Hchosen & ?%(total_mono c) & <-); auto.
      specialize (H chosen Hchosen d Hd). simpl in H. lra.
  Qed.

  Let behind d top n := length (filter (fun n => is_below (total d n) top) (seq 1 n)).

  Lemma behind_spec d top : base d < top -> forall k n,
    (n <= behind d top k)%nat <-> (n <= k)%nat /\ total d n < top.
  Proof.
    intros Hbase. unfold behind. induction k as [| k IH]; intros n.
    - simpl. split; [| easy]. intros ->%Nat.le_0_r. now rewrite total_zero.
    - rewrite seq_S, filter_app, app_length. cbn [filter Nat.add].
      pose proof (is_below_spec (total d (S k)) top) as Hlast.
      destruct (is_below (total d (S k)) top); cbn [length].
      + pose proof (proj1 Hlast eq_refl) as Htop.
        pose proof (total_mono d k (S k) ltac:(lia)).
        assert (Hk : total d k < top) by lra. pose proof (proj2 (IH k) (conj (le_n _) Hk)).
        pose proof (filter_length_le (fun n => is_below (total d n) top) (seq 1 k)) as Hlen.
        rewrite seq_length in Hlen. split; [| lia]. intros. split; [lia |].
        pose proof (total_mono d n (S k) ltac:(lia)). lra.
      + rewrite Nat.add_0_r, IH. split; intros [? Hn]; (split; [| easy]); [lia |].
        destruct (Nat.eq_dec n (S k)) as [-> |]; [now apply Hlast in Hn | lia].
  Qed.

  Let room c d := if (d =? c)%nat then share c else behind d (most c) (count tied d).
  Let CanWin c := (forall d, d <> c -> base d < most c) /\
                  (seats <= list_sum (map (room c) (distinct tied)))%nat.

  Lemma room_le c d : (room c d <= count tied d)%nat.
  Proof.
    unfold room, behind. destruct (Nat.eqb_spec d c) as [-> |]; [lia |].
    now rewrite filter_length_le, seq_length.
  Qed.

  Lemma can_outweigh c :
    CanWin c <-> exists chosen, Seating tied seats chosen /\ Outweighs (after chosen) c.
  Proof.
    destruct (bag_of_counts (room c) tied (room_le c)) as (bag & Hsize & Hbag).
    unfold CanWin. set (capacity := list_sum _). replace capacity with (length bag) by exact Hsize.
    split.
    - intros [Hbehind (chosen & [Hlen Hle] & Hc)%(seating_that_favours c)].
      setoid_rewrite Hbag in Hle. exists chosen.
      repeat split; [easy | intros x; rewrite Hle; apply room_le |].
      intros d Hd. specialize (Hle d). rewrite Hbag in Hc. unfold room in Hle, Hc.
      rewrite Nat.eqb_refl in Hc. destruct (Nat.eqb_spec d c); [easy |].
      replace (count chosen c) with (share c) by lia. now apply behind_spec in Hle; auto.
    - intros (chosen & Hchosen & Hwins). destruct (seating_bounds _ _ _ c Hchosen) as [_ Hc].
      pose proof (total_mono c _ _ Hc) as Hmost.
      assert (Hbehind : forall d, d <> c -> base d < most c).
      { intros d ?%Hwins. pose proof (base_le_total d (count chosen d)). lra. }
      split; [easy |]. destruct Hchosen as [Hlen Hle].
      destruct (complete_bag chosen bag) as [rest ->]; [| rewrite app_length; lia].
      intros d. rewrite Hbag. unfold room. destruct (Nat.eqb_spec d c) as [-> | Hd]; [easy |].
      apply behind_spec; auto. split; [easy |]. specialize (Hwins d Hd). simpl in Hwins. lra.
  Qed.

  Let Ahead e c := most c <= most e /\ (most c < most e \/ base c <= base e).

  (** If [c] can win, so can a label [e] with better prospects. No other rival loses room; [e] gains
      at least one seat, and [c] gives up at most one. *)
  Lemma better_prospects c e : Ahead e c -> CanWin c -> CanWin e.
  Proof.
    destruct (Nat.eq_dec e c) as [-> | Hne]; [easy |]. intros [Hmost Hbase] [Hbehind Hroom].
    pose proof (Hbehind e Hne) as He. pose proof (base_le_total c (share c)).
    assert (Hbehind' : forall d, d <> e -> base d < most e).
    { intros d Hd. destruct (Nat.eq_dec d c) as [-> | ?%Hbehind]; lra. }
    split; [easy |].
    assert (Hw : 0 < w) by (unfold with_seats in He, Hmost; apply Qnot_le_lt; intros Hw;
      assert (E : w == 0) by lra; rewrite E in He, Hmost; lra).
    assert (Hwaiting : (0 < count tied e)%nat).
    { destruct (count tied e); [| lia]. rewrite Nat.min_0_r, total_zero in Hmost. lra. }
    pose proof (count_distinct tied e) as Hone. pose proof (count_distinct tied c).
    destruct (le_lt_dec seats (count tied e)) as [Hall | Hsome].
    { destruct (in_split e (distinct tied)) as (a & b & ->); [apply count_pos; lia |].
      rewrite map_app, list_sum_app. simpl. unfold room at 2. rewrite Nat.eqb_refl. lia. }
    enough (Hpointwise : forall d,
      (room c d + (if d =? e then 1 else 0) <= room e d + (if d =? c then 1 else 0))%nat)
      by (apply (sum_with_exceptions _ _ _ _ (distinct tied)) in Hpointwise; unfold label in *; lia).
    intros d. unfold room. destruct (Nat.eqb_spec d c) as [Ec | Hc], (Nat.eqb_spec d e) as [Ee | Hd];
      [congruence | subst d | subst d |].
    - destruct (Nat.eq_dec (share c) 0); [lia |].
      enough (share c - 1 <= behind c (most e) (count tied c))%nat by lia.
      apply behind_spec; auto. split; [lia |].
      pose proof (total_strict c (share c - 1) (share c) Hw ltac:(lia)). lra.
    - enough (~ (share e <= behind e (most c) (count tied e))%nat) by lia.
      rewrite behind_spec by easy. lra.
    - rewrite !Nat.add_0_r. apply behind_spec; auto.
      destruct (proj1 (behind_spec d _ (Hbehind d Hc) (count tied d) _) (le_n _)).
      split; [easy | lra].
  Qed.

  Lemma is_forced_outcome_spec outcome :
    is_forced_outcome base w contenders tied seats outcome = true <->
    forall chosen, Seating tied seats chosen -> IsWeightedVote outcome (after chosen).
  Proof.
    unfold is_forced_outcome, cached. cbv zeta. destruct outcome as [c |].
    { rewrite (leads_spec c _ (fun d => most d)); [apply must_outweigh |].
      split; [apply base_le_total | lra]. }
    set (is_ahead := fun c d : nat => _ && _).
    destruct (least_spec is_ahead Ahead) with (l := contenders) (x := 0%nat) as [_ Hbest].
    { intros a b. destruct (is_ahead a b) eqn:E; [| apply not_true_iff_false in E];
        unfold is_ahead, Ahead in *;
        rewrite andb_true_iff, orb_true_iff, is_below_spec, !Qle_bool_iff in E; lra. }
    { unfold Ahead. intros. lra. }
    set (best := least _ _ _) in *.
    rewrite negb_true_iff, <- not_true_iff_false, andb_true_iff, Nat.leb_le.
    rewrite (leads_spec best _ base) by (split; [lra | apply base_le_total]).
    change (~ CanWin best <-> forall chosen, Seating tied seats chosen ->
                              forall c, ~ Outweighs (after chosen) c). split.
    - intros H chosen Hchosen c Hwins. assert (Hc : CanWin c) by (apply can_outweigh; eauto).
      apply H, (better_prospects c); [| easy]. apply Hbest. right.
      destruct (in_dec Nat.eq_dec c contenders) as [| ?%most_of_outsider]; [easy |].
      pose proof (proj1 Hc (S c) ltac:(lia)). specialize (base_nonnegative (S c)). lra.
    - intros H (chosen & Hchosen & Hwins)%can_outweigh. now apply (H chosen Hchosen best).
  Qed.
End Contest.
